from fsm.git.history import MAX_TEXT_BYTES, History
from fsm.git.patch import file_patches


def patches(project, before, after):
    basis, commit = project.commit(before), project.commit(after)
    with History(project.root) as history:
        return {path: (note, list(lines)) for path, note, lines in file_patches(history, basis, commit)}


def test_the_lines_are_gits_own(project):
    old = "".join(f"{n}\n" for n in range(30))
    found = patches(project, {"a": old}, {"a": old.replace("3\n", "++ three\n")})
    assert found == {"a": ("", project.git("show", "--format=", "HEAD").splitlines()[4:])}


def test_no_change_goes_unmentioned(project):
    huge = "line\n" * (MAX_TEXT_BYTES // 5)
    project.commit({"tool": "x\n"})
    before = {"gone": "x\n", "blob": "\0a", "endings": "x\n", "newline": "x", "huge": huge}
    after = {"gone": None, "blob": "\0b", "endings": "x\r\n", "newline": "x\n", "huge": f"{huge}more\n", "empty": ""}
    assert patches(project, before, after | {".agent/receipts/a.json": "{}"}) == {
        "blob": ("binary", []),
        "empty": ("added", []),
        "endings": ("", ["@@ -1 +1 @@", "-x", "+x\r"]),
        "gone": ("deleted", ["@@ -1 +0,0 @@", "-x"]),
        "huge": ("too large to show: from 2,097,150 to 2,097,155 bytes", []),
        "newline": ("", ["@@ -1 +1 @@", "-x", "\\ No newline at end of file", "+x"]),
    }
    (project.root / "tool").chmod(0o755)
    assert patches(project, {"other": "x"}, {"tool": "x\n"}) == {"tool": ("mode 100644 to 100755", [])}


def test_a_first_commit_has_a_diff(fsm_project):
    commit = fsm_project.commit({"a": "x\n"})
    with History(fsm_project.root) as history:
        (patch,) = file_patches(history, "", commit)
        assert (patch.path, patch.note, list(patch.lines)) == ("a", "added", ["@@ -0,0 +1 @@", "+x"])
