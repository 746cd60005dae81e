"""Which changed lines of Go the check ran. A stand-in for `go` replays a real profile."""

import os

import pytest
from support.measuring import check_run, marked, missed

CODE = """\
package calc

import "errors"

// Add adds.
func Add(a, b int) (int, error) {
	if a > 99 {
		// Too large.
		return 0, errors.New( // missed
			"no",
		)
	} else {
		a++
	}
	switch {
	case b < 0:
		return 0, nil // missed
	default:
		a--
	}
	return a + b, nil
}

func Neg(a int) int { return -a } // missed
"""
# What Go 1.26 wrote for a test that calls Add(2, 3).
PROFILE = """\
mode: set
example.com/m/calc.go:6.33,7.12 1 1
example.com/m/calc.go:7.12,12.3 1 0
example.com/m/calc.go:12.8,14.3 1 1
example.com/m/calc.go:15.2,15.9 1 1
example.com/m/calc.go:16.13,17.16 1 0
example.com/m/calc.go:18.10,19.6 1 1
example.com/m/calc.go:21.2,21.19 1 1
example.com/m/calc.go:24.21,24.34 1 0
"""
GO = f"""\
#!/bin/sh
case "$*" in
"env GOFLAGS") echo "$GOFLAGS" ;;
test*)
    echo "flags: $GOFLAGS"
    for flag in $GOFLAGS; do
        case $flag in -coverprofile=*) printf '{PROFILE}' > "${{flag#*=}}" ;; esac
    done
    printf 'ok  \\texample.com/m\\t0.005s\\tcoverage: 55.6%% of statements in example.com/m\\n'
esac
"""
PROJECT = {"go.mod": "module example.com/m\n", "calc_test.go": "package calc\n"}


@pytest.fixture
def with_go(in_process, monkeypatch):
    program = in_process.project / "bin" / "go"
    program.parent.mkdir()
    program.write_text(GO)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GOFLAGS", "-count=1")
    return in_process


def test_the_profile_is_read_and_the_users_flags_are_kept(with_go):
    run = check_run(with_go, PROJECT, {"calc.go": CODE}, "go test ./...")
    assert (missed(run), run.passed) == ({"calc.go": marked(CODE)}, 1)
    assert "flags: -count=1 -coverprofile=" in run.output


LEFT_ALONE = {
    "its own profile": ("go test -coverprofile=c.out ./...", {}),
    "two runs": ("go test ./a && go test ./b", {}),
    "a test that starts programs": ("go test ./...", {"run_test.go": 'import "os/exec"\n'}),
}


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_a_run_that_the_flags_would_disturb_is_left_alone(with_go, name):
    command, files = LEFT_ALONE[name]
    run = check_run(with_go, PROJECT | files, {"calc.go": CODE}, command)
    assert missed(run) is None
    assert "flags: -count=1\n" in run.output
