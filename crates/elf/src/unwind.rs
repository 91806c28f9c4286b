//! `.eh_frame` and its index, which follow the code.

use gimli::write::{Address, EhFrame, EndianVec, FrameTable, Result};
use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4, LittleEndian};

use crate::contents::Contents;
use crate::layout::CODE_START;

pub struct Tables {
    pub frames_start: u64,
    pub frames: Vec<u8>,
    pub index_start: u64,
    pub index: Vec<u8>,
}

impl Tables {
    pub fn new(contents: &Contents) -> Result<Tables> {
        let frames_start = (CODE_START + contents.code.len() as u64).next_multiple_of(8);
        let starts = || contents.routines.iter().map(|routine| CODE_START + routine.code.start);
        let mut common = contents.common_unwinding.clone();
        common.fde_address_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
        let mut table = FrameTable::default();
        let common = table.add_cie(common);
        for (routine, start) in contents.routines.iter().zip(starts()) {
            // gimli takes the section to start at address 0.
            let start = Address::Constant(start.wrapping_sub(frames_start));
            table.add_fde(common, routine.unwinding.to_fde(start));
        }
        let mut section = EhFrame(EndianVec::new(LittleEndian));
        table.write_eh_frame(&mut section)?;
        let mut frames = section.0.into_vec();
        frames.extend([0; 4]);

        let index_start = frames_start + frames.len() as u64;
        let relative = |address: u64| address.wrapping_sub(index_start) as u32;
        let mut words = vec![relative(frames_start - 4), contents.routines.len() as u32];
        let mut entry = 0;
        for start in starts() {
            // Each entry starts with its length. The first is the common entry, which is skipped.
            entry += 4 + u32::from_le_bytes(std::array::from_fn(|at| frames[entry + at])) as usize;
            words.extend([relative(start), relative(frames_start + entry as u64)]);
        }
        let (from_here, from_index) =
            (DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_datarel | DW_EH_PE_sdata4);
        let mut index = vec![1, from_here.0, DW_EH_PE_udata4.0, from_index.0];
        index.extend(words.into_iter().flat_map(u32::to_le_bytes));
        Ok(Tables { frames_start, frames, index_start, index })
    }

    pub fn end(&self) -> u64 {
        self.index_start + self.index.len() as u64
    }
}
