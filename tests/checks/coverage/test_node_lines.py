"""Which changed lines of JavaScript the check ran."""

import json

import pytest
from support.measuring import check_run, marked, missed
from support.projects import NODE

BODY = """\
// {WIDE}
const quote = /["'`]/;
function add(a, b) {
  if (a > 99) {
    /* A comment
       of two lines. */
    throw new Error( // missed
      `too
       large`,
    );
  } else if (a < 0) {
    return [a] // missed
      .pop();
  } else {
    a += 0;
  }
  return a + b;
}
""".replace("{WIDE}", "😀" * 40)
COMMON = BODY + "exports.add = add;\nexports.neg = (a) => -a;\n"
CALL = "require('./calc').add(2, 3);"


def test_the_built_in_runner_with_a_file_that_nothing_loads(in_process):
    after = {"calc.js": COMMON, "extra.js": "// Unused.\nexports.x = 1;\n"}
    run = check_run(in_process, NODE, after, "node --test")
    assert missed(run) == {"calc.js": marked(BODY), "extra.js": [2]}


@pytest.mark.parametrize("suffix", ["mjs", "cjs"])
def test_a_module_with_a_byte_order_mark_and_windows_line_ends(in_process, suffix):
    ending = {"mjs": "export { add };", "cjs": "exports.add = add;"}[suffix]
    code = "\ufeff" + BODY.replace("\n", "\r\n") + ending
    test = f"import {{ add }} from './calc.{suffix}'; add(2, 3);"
    run = check_run(in_process, {"test.mjs": test}, {f"calc.{suffix}": code}, "node test.mjs")
    assert missed(run) == {f"calc.{suffix}": marked(BODY)}


UNMEASURED = {
    "transformed": "require.extensions['.js'] = (module, path) =>\n"
    f"  module._compile('/* more */' + require('fs').readFileSync(path), path);\n{CALL}",
    "killed": "require('child_process').spawnSync(process.execPath,\n"
    f"""  ['-e', "{CALL} child_process.execSync('kill -9 ' + process.pid)"]);""",
    "built": "const fs = require('fs'); fs.mkdirSync('dist', {recursive: true});\n"
    "fs.copyFileSync('calc.js', 'dist/calc.js'); require('./dist/calc').add(2, 3);",
}


@pytest.mark.parametrize("name", UNMEASURED)
def test_code_that_ran_out_of_sight_is_not_measured(in_process, name):
    before = {"test.js": UNMEASURED[name], ".gitignore": "dist\n"}
    assert missed(check_run(in_process, before, {"calc.js": COMMON}, "node test.js")) is None


def test_the_users_own_coverage_folder_is_kept(in_process, monkeypatch):
    monkeypatch.setenv("NODE_V8_COVERAGE", "theirs")
    run = check_run(in_process, {"test.js": CALL}, {"calc.js": COMMON}, "node test.js")
    assert missed(run) is None
    assert list((in_process.project / "theirs").glob("coverage-*.json"))


TYPESCRIPT = """\
interface Pair {
  a: number;
}
export function add(a: number, b: number) {
  if (a > 99) {
    return 0; // missed
  }
  return a + b;
}
"""
# What tsc made of it.
BUILT = """\
"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.add = add;
function add(a, b) {
    if (a > 99) {
        return 0;
    }
    return a + b;
}
//# sourceMappingURL=calc.js.map"""
MAPPINGS = (
    ";;AAGA,kBAKC;AALD,SAAgB,GAAG,CAAC,CAAS,EAAE,CAAS;IACtC,IAAI,CAAC,GAAG,EAAE,EAAE,CAAC;QAC"
    "X,OAAO,CAAC,CAAC;IACX,CAAC;IACD,OAAO,CAAC,GAAG,CAAC,CAAC;AACf,CAAC"
)


@pytest.mark.parametrize(("build", "expected"), [("touch dist/*", {"calc.ts": [6]}), (":", None)])
def test_typescript_is_measured_through_the_map_of_a_fresh_build(in_process, build, expected):
    source_map = {"version": 3, "sources": ["../calc.ts"], "mappings": MAPPINGS}
    before = {"dist/calc.js": BUILT, "dist/calc.js.map": json.dumps(source_map)}
    before |= {".gitignore": "dist\n", "test.js": "require('./dist/calc').add(2, 3);"}
    run = check_run(in_process, before, {"calc.ts": TYPESCRIPT}, f"{build} && node test.js")
    assert missed(run) == expected
