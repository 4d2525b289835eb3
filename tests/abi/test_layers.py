"""No circle among the package's modules or folders, or among the library's files or folders."""

import ast
import graphlib
import re
from importlib.util import resolve_name

import pytest

from support.build import REPOSITORY, run_python

SOURCES = REPOSITORY / "bindings" / "python"
MODULES = {
    ".".join(path.relative_to(SOURCES).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCES.glob("streampol/**/*.py")
}
COMPILED = ("streampol._native", "streampol._ffi")


def imports_in(source, package, modules):
    """Those of `modules` that `source` may import, wherever it does so."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name in modules)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            for member in (f"{origin}.{each.name}" for each in node.names):
                yield from [name for name in (member, origin) if name in modules][:1]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from named_by(node.args[0], source, package, modules)


def named_by(argument, source, package, modules):
    """A name that is filled in at run time may be any word that the file has in quotes."""
    if isinstance(argument, ast.Constant):
        names = [argument.value]
    else:
        prefix, _ = argument.values
        names = [prefix.value + word for word in re.findall(r'"(\w+)"', source)]
    return {resolve_name(name, package) for name in names} & set(modules)


def module_graph():
    graph = {}
    for name, path in MODULES.items():
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        graph[name] = set(imports_in(path.read_text(), package, {*MODULES, *COMPILED}))
    return graph


def include_graph():
    files = [path for top in ("libsrc", "kernels") for path in (REPOSITORY / top).rglob("*.[ch]*")]
    return {
        str(path.relative_to(REPOSITORY)).removeprefix("libsrc/"): set(
            re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE)
        )
        for path in files
    }


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def by_folder(graph, folder_of):
    folders = {}
    for name, needs in graph.items():
        folders.setdefault(folder_of(name), set()).update({*map(folder_of, needs)} - {folder_of(name)})
    return folders


@pytest.mark.parametrize(
    "source",
    [
        "from .b import thing",
        "from . import b",
        "import p.b",
        "def later():\n    from p.b import thing",
        "def later():\n    importlib.import_module('.b', __package__)",
        'NAMES = ["b"]\ndef later(name):\n    importlib.import_module(f".{name}", __package__)',
    ],
)
def test_each_way_to_import_is_seen(source):
    graph = {"p.a": set(imports_in(source, "p", {"p", "p.a", "p.b"})), "p.b": {"p.a"}}
    assert set(circle_in(graph)) == {"p.a", "p.b"}


def test_the_package_has_no_circle():
    modules = module_graph()
    assert "streampol._libraries.torch" in modules["streampol._libraries.by_type"]
    assert circle_in(modules) is None
    assert circle_in(by_folder(modules, lambda name: ".".join(name.split(".")[:2]))) is None


def test_the_library_has_no_circle():
    files = include_graph()
    assert "base/error.h" in files["config/decode.c"]
    assert circle_in(files) is None
    assert circle_in(by_folder(files, lambda name: name.partition("/")[0])) is None


def test_compute_has_one_seam():
    inside = "streampol.compute"
    users = {
        name
        for name, needs in module_graph().items()
        if name.startswith(inside) and any(not each.startswith(inside) for each in needs - {"streampol"})
    }
    assert users == {f"{inside}._seam"}


def test_the_native_module_has_no_circle_and_only_the_public_header():
    files = {}
    for path in SOURCES.glob("native/*.[ch]"):
        included = re.findall(r'^#include "(.+)\.h"', path.read_text(), re.MULTILINE)
        files.setdefault(path.stem, set()).update(set(included) - {path.stem})
    assert "options" in files["call"]
    assert set().union(*files.values()) <= set(files)
    assert circle_in(files) is None


def test_every_module_imports_alone():
    """Each gets a fresh process, in which the package itself is empty. Some need a missing extra."""
    output = run_python(f"""
        import contextlib, importlib, importlib.util, os, sys, traceback
        for slow in ["numpy", "torch", "numba.cuda"]:  # Once, and not in each child.
            with contextlib.suppress(ModuleNotFoundError):
                importlib.import_module(slow)
        assert "streampol" not in sys.modules
        for name in {sorted(set(MODULES) - {"streampol.__main__"})}:
            if os.fork() == 0:
                if name != "streampol" and not name.startswith("streampol.compute"):  # It uses public names.
                    spec = importlib.util.find_spec("streampol")
                    sys.modules["streampol"] = importlib.util.module_from_spec(spec)
                try:
                    importlib.import_module(name)
                except ModuleNotFoundError as error:
                    if (error.name or "").startswith("streampol"):
                        print(name, error, flush=True)
                except BaseException:
                    print(name, traceback.format_exc(), flush=True)
                os._exit(0)
            assert os.wait()[1] == 0, name
    """)
    assert output == ""
