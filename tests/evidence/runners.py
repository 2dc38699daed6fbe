"""Small projects for other runners and layouts, and the environments that they need."""

import json
import subprocess
import sys
import sysconfig

NODE = 'node --test --test-reporter=junit --test-reporter-destination="$FSM_REPORT"'
NODE_IMPORTS = "const { describe, it } = require('node:test');\n"


def js_module(**functions):
    return "".join(f"exports.{name} = (a, b) => {body};\n" for name, body in functions.items())


def js_tests(*statements, imports=NODE_IMPORTS):
    return f"{imports}const assert = require('assert');\nconst calc = require('../calc');\n" + "\n".join(statements)


def suite(function, arguments, result):
    """Nested, and with the same test name in every suite."""
    test = f"it('works', () => assert.equal(calc.{function}({arguments}), {result}));"
    return f"describe('{function}', () => {{\n  describe('numbers', () => {{\n    {test}\n  }});\n}});\n"


SUITES = (suite("add", "1, 2", 3), suite("sub", "3, 2", 1))
JS_BASIS = {"calc.js": js_module(add="a + b", sub="a - b"), "test/calc.test.js": js_tests(*SUITES)}
JS_WORK = {
    "calc.js": js_module(add="a + b", sub="a - b", double="a * 2"),
    "test/double.test.js": js_tests(suite("double", "2", 4)),
}
SCRIPTS = {"test": f"npm run syntax && {NODE}", "syntax": "node --check calc.js"}
NPM_BASIS = JS_BASIS | {"package.json": json.dumps({"scripts": SCRIPTS})}


def without_node_imports(files):
    """For runners that make `describe` and `it` global."""
    return {path: text.replace(NODE_IMPORTS, "") for path, text in files.items()}


def quietly(project, *command):
    finished = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def npm_install(package):
    return lambda project: quietly(project, "npm", "install", "--no-save", "--no-audit", "--ignore-scripts", package)


def site_packages(project):
    return next(project.root.glob(".venv/lib/*/site-packages"))


def make_venv(project):
    """It borrows pytest and pip from the environment that runs this."""
    quietly(project, sys.executable, "-m", "venv", "--without-pip", ".venv")
    (site_packages(project) / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")


def path_file_install(folder):
    """An editable install as most build backends make it: a .pth file that names a folder of the working tree."""

    def install(project):
        make_venv(project)
        (site_packages(project) / "calc.pth").write_text(f"{project.root / folder}\n")

    return install


def pip_install(*, leaves):
    """A real `pip install -e`, which fetches setuptools. `leaves` is the file that shows which kind it made."""

    def install(project):
        make_venv(project)
        quietly(project, ".venv/bin/python", "-m", "pip", "install", "-q", "--no-deps", "--use-pep517", "-e", ".")
        assert list(site_packages(project).glob(leaves))

    return install
