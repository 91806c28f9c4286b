//! The memory in which the work-items of one sub-group log what they do.

/// The marker that follows a work-item's last record.
pub(crate) const END: u64 = u64::MAX;

const FIRST_WORDS: usize = 64;
/// The limit on all of a sub-group's logs together, which is 512 MiB.
const MOST_WORDS: usize = 1 << 26;
const CACHE_LINE_WORDS: usize = 8;

/// The address for a work-item's next record. Generated code asks for more room once `cursor` is
/// past `limit`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Lane {
    pub cursor: u64,
    pub limit: u64,
}

pub(crate) struct Logs {
    lanes: Vec<Lane>,
    /// The logs, with `stride` words for each lane.
    words: Vec<u64>,
    stride: usize,
    /// The words kept free after `limit`, for the longest record and the end marker.
    reserve: usize,
    starts: Vec<usize>,
}

impl Logs {
    pub fn new(lanes: usize, longest_record: usize) -> Logs {
        let (lanes, reserve) = (vec![Lane::default(); lanes], longest_record + 1);
        let mut logs = Logs { lanes, words: Vec::new(), stride: 0, reserve, starts: Vec::new() };
        logs.resize(FIRST_WORDS + 2 * reserve);
        logs
    }

    /// The address of the array of [`Lane`]s, which never changes.
    pub fn address(&mut self) -> u64 {
        self.lanes.as_mut_ptr() as u64
    }

    /// Doubles the size of the logs. Returns false if they are already at their limit.
    pub fn grow(&mut self) -> bool {
        let may_grow = 2 * self.words.len() <= MOST_WORDS + MOST_WORDS / 2;
        if may_grow {
            self.resize(2 * self.stride);
        }
        may_grow
    }

    /// Calls `read` with all the words and the start of each non-empty log, and then empties the
    /// logs.
    pub fn drain(&mut self, read: impl FnOnce(&[u64], &mut Vec<usize>)) {
        let base = self.words.as_mut_ptr() as u64;
        self.starts.clear();
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            let (start, end) = (index * self.stride, (lane.cursor - base) as usize / 8);
            if end > start {
                self.words[end] = END;
                self.starts.push(start);
                lane.cursor = base + 8 * start as u64;
            }
        }
        read(&self.words, &mut self.starts);
    }

    fn resize(&mut self, least: usize) {
        // An odd number of cache lines keeps the lanes out of each other's cache sets.
        let stride = (least.div_ceil(CACHE_LINE_WORDS) | 1) * CACHE_LINE_WORDS;
        let mut words = vec![0; stride * self.lanes.len()];
        let (old_base, base) = (self.words.as_ptr() as u64, words.as_mut_ptr() as u64);
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            let end = lane.cursor.saturating_sub(old_base) as usize / 8;
            let (logged, start) = (&self.words[index * self.stride..end], index * stride);
            words[start..][..logged.len()].copy_from_slice(logged);
            lane.cursor = base + 8 * (start + logged.len()) as u64;
            lane.limit = base + 8 * (start + stride - self.reserve) as u64;
        }
        (self.words, self.stride) = (words, stride);
    }
}
