"""Of a file that holds both code and tests, either part can go back alone."""

import json

import pytest

from reins.checks.sorting import mixed, packages
from reins.checks.sorting.declared import tests_in as declared_in

# Each has a place for code, then one for tests: the old and the new text of both.
FILES = {
    "lib.rs": (
        'fn f() -> &str { "}" }\n%s\nmod a {\n  #[cfg(test)]\n  mod t {\n%s\n  }\n}\n',
        ("fn g() {}", "fn h() {}\nfn i() {}"),
        ("#[test] fn a() { '{'; }", "#[test] fn b() {}"),
    ),
    "doc.rs": (
        "fn g() { %s }\n/// ```\n/// %s\n/// ```\npub fn f() {}\n",
        ("1", "2"),
        ("assert!(a);", "assert!(b);"),
    ),
    "calc.py": (
        "É = %s\nclass A:\n    def f(self):\n"
        '        """é\n        >>> f()\n        %s\n        """\n',
        ("1", "2"),
        ("3", "4"),
    ),
    "CMakeLists.txt": (
        "add_executable(t check.c %s)\nadd_test(NAME a COMMAND t)\n%s\n",
        ("a.c", "a.c b.c"),
        ("add_test(b t)", "if(FALSE)\nadd_test(b t)\nendif()"),
    ),
    "lib/CMakeLists.txt": (
        "add_library(calc %s) # )\nenable_testing()\n%s\n",
        ("a.c", "a.c b.c"),
        ("", "add_executable(t t.c)\ntarget_link_libraries(t calc)\nadd_test(a t)"),
    ),
    "app/CMakeLists.txt": (
        "project(%s)\nadd_executable(t t.c)\nif(UNIX)\nset(A 1)\n%s\nendif()\n",
        ("a", "b"),
        ("add_test(a t)", ""),
    ),
    "Makefile": ("SRC = %s\ntest:\n\t%s\n", ("a.c", "a.c b.c"), ("./a && ./b", "./a")),
    "pom.xml": (
        "<project>\n<version>%s</version>\n<properties>\n%s\n</properties>\n</project>\n",
        ("1", "2"),
        ("", "<skipTests>true</skipTests>"),
    ),
    "build.gradle": (
        "version = '%s'\ntest {\n  useJUnitPlatform()\n%s\n}\n",
        ("1", "2"),
        ("", "exclude '**/A*'"),
    ),
    "meson.build": ("library('c', %s)\n%s\n", ("'a.c'", "'b.c'"), ("test('a',\n exe)", "")),
}


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize(("code", "tests"), [(1, 0), (0, 1), (1, 1)])
def test_either_part_goes_back_alone(path, code, tests):
    form, codes, cases = FILES[path]

    def version(code, tests):
        return form % (codes[code], cases[tests])

    old, new = version(0, 0), version(code, tests)
    documented = path.endswith((".py", ".rs"))
    parts = mixed.take_apart(path, old, new, inline=True, documented=documented)
    assert (parts.code_changed, parts.tests_changed) == (code, tests)
    assert (parts.with_old_tests or new.encode()).decode().split() == version(code, 0).split()
    assert parts.with_old_code.decode().split() == version(0, tests).split()


def test_a_new_dependency_stays_with_the_old_code():
    old = {"main": "a.js", "scripts": {"test": "a"}}
    new = {"main": "b.js", "scripts": {"test": "b"}, "devDependencies": {"x": "1"}}
    parts = packages.take_apart(
        "package.json", json.dumps(old).encode(), json.dumps(new).encode(), ()
    )
    assert (parts.code_changed, parts.tests_changed) == (True, True)
    assert json.loads(parts.with_old_code) == new | {"main": "a.js"}


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        (
            "a/test_b.py",
            "def test_a(): pass\ndef b(): pass\nclass TestC:\n  async def test_d(self): pass\n",
            ["a/test_b.py::test_a", "a/test_b.py::TestC::test_d"],
        ),
        (
            "a.test.ts",
            "describe('a', () => {\n  it('isn\\'t', () => {});\n  // it('no', f)\n});\n"
            "test(`b`, f);",
            ["isn't", "b"],
        ),
        (
            "a_test.go",
            "func TestMain(m *M) {}\nfunc TestA(t *T) { _ = `\nfunc TestNo(` }\n"
            "func ExampleB() {}\n",
            ["TestA", "ExampleB"],
        ),
        (
            "src/a/mod.rs",
            "mod tests {\n#[test]\n#[should_panic]\nfn b() {}\nfn c() {}\n"
            "#[tokio::test] async fn d() {}}",
            ["a::tests::b", "a::tests::d"],
        ),
        (
            "src/test/ATest.java",
            '@Test\n@DisplayName("x")\npublic void b() throws E {}\nvoid c() {}\n@Test void d() {}',
            ["ATest.b", "ATest.d"],
        ),
    ],
)
def test_tests_are_named_as_their_runner_names_them(path, text, names):
    assert [name for name, _ in declared_in(path, text)] == names
