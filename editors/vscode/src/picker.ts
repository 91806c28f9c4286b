import * as vscode from "vscode";

import type { SelectWorkItemArguments, WorkItem } from "./protocol";

interface Choice extends vscode.QuickPickItem {
  globalId: number[];
}

const tuple = (id: number[]): string => `(${id.join(", ")})`;

/** Shows the selected work-item in the status bar, and lets the user select another. */
export class WorkItemPicker implements vscode.DebugAdapterTrackerFactory, vscode.Disposable {
  static readonly command = "clscope.selectWorkItem";
  private readonly status = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);

  constructor() {
    this.status.command = WorkItemPicker.command;
    this.status.tooltip = "Select a work-item";
  }

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    const show = (at: WorkItem): void => {
      this.status.text = `$(symbol-array) Work-item ${tuple(at.globalId)} of ${tuple(at.globalSize)}`;
      this.status.show();
    };
    return {
      onDidSendMessage: (message: { event?: string }) => {
        if (message.event === "stopped") {
          // The request fails if the program has already resumed.
          session.customRequest("workItem").then(show, () => this.status.hide());
        }
      },
      onWillStopSession: () => this.status.hide(),
    };
  }

  /** Lists the work-items of the current group, and accepts any other global id that is typed. */
  async pick(): Promise<void> {
    const session = vscode.debug.activeDebugSession;
    if (session?.type !== "clscope") {
      return;
    }
    const at: WorkItem = await session.customRequest("workItem");
    const group = members(at);
    const list = vscode.window.createQuickPick<Choice>();
    list.placeholder = `A global id below ${tuple(at.globalSize.map((size, axis) => size + at.globalOffset[axis]))}`;
    list.items = group;
    list.onDidChangeValue((text) => {
      const globalId = text.match(/\d+/g)?.map(Number);
      list.items = globalId ? [{ label: tuple(globalId), globalId, alwaysShow: true }] : group;
    });
    list.onDidHide(() => list.dispose());
    list.onDidAccept(() => {
      const globalId = list.activeItems[0]?.globalId;
      list.hide();
      if (globalId) {
        session
          .customRequest("selectWorkItem", { globalId } satisfies SelectWorkItemArguments)
          .then(undefined, (error: Error) => vscode.window.showErrorMessage(error.message));
      }
    });
    list.show();
  }

  dispose(): void {
    this.status.dispose();
  }
}

function members(at: WorkItem): Choice[] {
  let localIds: number[][] = [[]];
  at.localSize.forEach((size, axis) => {
    const left = at.globalOffset[axis] + at.globalSize[axis] - (at.globalId[axis] - at.localId[axis]);
    const along = Array.from({ length: Math.min(size, left) }, (_, id) => id);
    localIds = localIds.flatMap((before) => along.map((id) => [...before, id]));
  });
  return localIds.map((localId) => {
    const globalId = localId.map((id, axis) => at.globalId[axis] - at.localId[axis] + id);
    return { label: tuple(globalId), description: `local id ${tuple(localId)} in group ${tuple(at.groupId)}`, globalId };
  });
}
