"""The modules stand on one another in one direction, so each can be read knowing only the lower."""

import graphlib

import pytest

grimp = pytest.importorskip("grimp")


def needs(graph, module):
    """What a module imports, be it in a function or for types alone."""
    for imported in graph.find_modules_directly_imported_by(module):
        yield imported
        # `from package import module` asks the package's `__init__` first, which grimp leaves out.
        package = imported.rpartition(".")[0]
        for detail in graph.get_import_details(importer=module, imported=imported):
            if package != module and detail["line_contents"].startswith(f"from {package} import"):
                yield package


def test_no_modules_import_one_another_in_a_circle():
    graph = grimp.build_graph("reftape", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: set(needs(graph, module)) for module in graph.modules}
    assert "reftape.door" in imports["reftape.tape"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(f"Each imports the next: {', '.join(reversed(error.args[1]))}.")
