import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import * as vscode from "vscode";

import { WorkItemPicker } from "./picker";

const TYPE = "clscope";

export function activate(context: vscode.ExtensionContext): void {
  const picker = new WorkItemPicker();
  context.subscriptions.push(
    picker,
    vscode.commands.registerCommand(WorkItemPicker.command, () => picker.pick()),
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, picker),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, { createDebugAdapterDescriptor }),
    vscode.debug.registerDebugConfigurationProvider(TYPE, { resolveDebugConfiguration }),
  );
}

function createDebugAdapterDescriptor(session: vscode.DebugSession): vscode.DebugAdapterExecutable {
  const command = vscode.workspace.getConfiguration(TYPE, session.workspaceFolder).get("path", TYPE);
  // VS Code shows no error when an adapter fails to start, so try the command first.
  if (spawnSync(command, ["--version"]).error) {
    throw new Error(`Cannot run \`${command}\`. Put clscope on PATH, or set clscope.path.`);
  }
  return new vscode.DebugAdapterExecutable(command, ["dap"]);
}

/** With no launch.json, F5 runs the open file, or for a kernel the launch file of the same name. */
function resolveDebugConfiguration(
  folder: vscode.WorkspaceFolder | undefined,
  given: vscode.DebugConfiguration,
): vscode.DebugConfiguration | undefined {
  if (given.program) {
    return { cwd: folder?.uri.fsPath, ...given };
  }
  const program = vscode.window.activeTextEditor?.document.fileName.replace(/\.(cl|clcpp)$/i, ".sim");
  if (!program || !/\.(sim|py)$/i.test(program) || !existsSync(program)) {
    void vscode.window.showErrorMessage(
      "Open a launch file (NAME.sim) or a Python script, or name a `program` in launch.json.",
    );
    return undefined;
  }
  const stopOnEntry = !vscode.debug.breakpoints.some((breakpoint) => breakpoint.enabled);
  return { cwd: dirname(program), stopOnEntry, ...given, type: TYPE, request: "launch", name: "Debug kernels", program };
}
