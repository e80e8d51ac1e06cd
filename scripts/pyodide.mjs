// Run `refmlp ARGUMENTS...` in Pyodide, with the current folder mounted as its own.
//
//     node scripts/pyodide.mjs PYODIDE_FOLDER WHEEL ARGUMENTS...
import { openSync, readFileSync, readSync, writeSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, wheel, ...args] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(resolve(folder, "pyodide.mjs")));
const pyodide = await loadPyodide();

// Node makes its own pipes non-blocking, and Pyodide sleeps whenever one is not ready.
const [stdin, stdout] = [openSync("/dev/stdin", "r"), openSync("/dev/stdout", "a")];
pyodide.setStdin({ read: (buffer) => readSync(stdin, buffer) });
pyodide.setStdout({ write: (buffer) => writeSync(stdout, buffer) });

pyodide.FS.mkdir("/here");
pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root: process.cwd() }, "/here");
pyodide.FS.chdir("/here");
pyodide.unpackArchive(new Uint8Array(readFileSync(wheel)), "zip", { extractDir: "/wheel" });
pyodide.runPython("import sys; sys.path.insert(0, '/wheel')");
process.exitCode = pyodide.pyimport("refmlp.cli.main").main(pyodide.toPy(args));
