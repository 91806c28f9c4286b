//! Going straight to a moment of the launch, past any breakpoint.

use clscope_engine::debug::{Event, WorkItem};
use clscope_report::debug::{Bookmark, Cause, finding_key};
use clscope_report::{Finding, Kind};

use crate::code;
use crate::moment::{Moment, Spot};
use crate::tour::{Tour, Trip};

const SPARE_GROUPS: u32 = 64;

impl Tour<'_, '_> {
    /// If that group lies ahead, those before it are run for good, so that they print.
    pub fn approach(&mut self, group: u32) -> Trip<()> {
        let here = self.spot;
        if group > here.who.group && self.replay.can_skim() {
            self.go_to_group(group)?;
        }
        self.spot = here;
        Ok(())
    }

    /// To the spot that a search of this group gives, or else nowhere.
    fn jump(
        &mut self,
        group: u32,
        cause: Cause,
        search: impl FnOnce(&mut Self) -> Trip<Option<Spot>>,
    ) -> Trip<Cause> {
        let here = self.spot;
        self.approach(group)?;
        match self.explore(search)? {
            Some(Some(spot)) => self.return_to(spot.moment).map(|()| cause),
            Some(None) => self.return_to(here.moment).map(|()| Cause::Step),
            None => Ok(Cause::Pause),
        }
    }

    pub fn go_to_bookmark(&mut self, bookmark: Bookmark) -> Trip<Cause> {
        let Bookmark { group, item, stretch, tick, is_store } = bookmark;
        let (wanted, moment, mut last) = (WorkItem { group, item }, Moment { stretch, tick }, None);
        self.jump(group, Cause::Bookmark { is_store }, |tour| {
            let is_copy = wanted.is_copier();
            tour.replay.listen(|_| is_copy, Some(item), false);
            tour.observe([group].into(), |tour, event| {
                let Event::Probe { probe, who } = event else { return None };
                (who.group == group && (is_copy || who == wanted)).then_some(())?;
                let is_later = tour.spot.moment > moment;
                if tour.can_stop_at(probe) && (!is_later || is_store || last.is_none()) {
                    last = Some(tour.spot);
                }
                (is_later && tour.can_stop_at(probe)).then_some(())
            })?;
            Ok(last)
        })
    }

    /// To the last thing that any work-item does.
    pub fn go_to_end(&mut self) -> Trip<Cause> {
        let (group, mut last) = (self.replay.groups() - 1, None);
        self.jump(group, Cause::End, |tour| {
            tour.replay.listen(|_| true, None, false);
            // The last groups may do nothing that has a line, in a range that SYCL has rounded up.
            for first in [group, group.saturating_sub(SPARE_GROUPS), 0] {
                tour.rewind(first);
                tour.travel(&|_, _| first, |tour, event| {
                    if matches!(event, Event::Probe { probe, .. } if tour.can_stop_at(probe)) {
                        last = Some(tour.spot);
                    }
                    None::<()>
                })?;
                if last.is_some() {
                    break;
                }
            }
            Ok(last)
        })
    }

    /// To where the work-item of one of a finding's sites is when it happens.
    pub fn go_to_site(&mut self, finding: Finding, index: usize, who: WorkItem) -> Trip<Cause> {
        if finding.kind == Kind::DataRace
            && let Some(side) = self.sides(&finding)?.unwrap_or_default().get(index)
        {
            return self.go_to_bookmark(side.bookmark);
        }
        let (key, line) = (finding_key(&finding), finding.sites[index].line);
        let (mut last, mut at_line) = (None, None);
        self.jump(who.group, Cause::Bookmark { is_store: false }, |tour| {
            tour.replay.listen(|_| false, Some(who.item), false);
            let happens = tour.observe([who.group].into(), |tour, event| match event {
                Event::Probe { probe, who: own } if own == who && tour.can_stop_at(probe) => {
                    let place = code::place(&tour.kernel, tour.kernel.probes[probe as usize].loc);
                    last = Some(tour.spot);
                    at_line = at_line.or(last.filter(|_| place.is_some_and(|it| it.line == line)));
                    None
                }
                Event::Finding { who: own } if own.group == who.group => {
                    tour.replay.findings().iter().any(|it| finding_key(it) == key).then_some(())
                }
                _ => None,
            })?;
            Ok(happens.and(last).or(at_line).or(last))
        })
    }
}
