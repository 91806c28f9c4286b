//! clscope's own two requests, with which an editor shows and changes the selected work-item.

use anyhow::Result;
use clscope_report::debug::Motion;
use dapts::IRequest;
use serde::{Deserialize, Serialize};

use super::Adapter;

pub enum GetWorkItem {}

impl IRequest for GetWorkItem {
    const COMMAND: &str = "workItem";
    type Arguments = ();
    type Response = WorkItem;
}

pub enum SelectWorkItem {}

impl IRequest for SelectWorkItem {
    const COMMAND: &str = "selectWorkItem";
    type Arguments = SelectWorkItemArguments;
    type Response = ();
}

/// The response to `workItem`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WorkItem {
    kernel: String,
    global_id: Vec<u64>,
    local_id: Vec<u64>,
    group_id: Vec<u64>,
    global_size: Vec<u64>,
    local_size: Vec<u64>,
    global_offset: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SelectWorkItemArguments {
    global_id: Vec<u64>,
}

impl Adapter {
    pub(super) fn work_item(&self) -> Result<WorkItem> {
        let at = self.shell.session.stopped()?.stop.position.clone();
        Ok(WorkItem {
            kernel: at.kernel,
            global_id: at.global_id,
            local_id: at.local_id,
            group_id: at.group_id,
            global_size: at.global_size,
            local_size: at.local_size,
            global_offset: at.global_offset,
        })
    }

    pub(super) fn select_work_item(&mut self, arguments: SelectWorkItemArguments) -> Result<()> {
        self.shell.session.go(Motion::Switch(arguments.global_id))
    }
}
