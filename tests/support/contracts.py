"""The rules of the layout that import-linter has no contract type for."""

import graphlib
import re
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output

PACKAGE = "persona_test"


class Listing(Contract):
    def render_broken_contract(self, check):
        for line in check.metadata["lines"]:
            output.print_error(line, bold=False)


class PrivateModules(Listing):
    """Only the package that holds a `_module` may import it."""

    def check(self, graph, verbose):
        lines = [
            f"{importer} imports {module}"
            for module in sorted(graph.find_descendants(PACKAGE))
            if "._" in module
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not f"{importer}.".startswith(module.rpartition("._")[0] + ".")
        ]
        return ContractCheck(kept=not lines, metadata={"lines": lines})


class NoCycles(Listing):
    """Unlike `acyclic_siblings`, it also sees a cycle through a package's `__init__`."""

    def check(self, graph, verbose):
        modules = graph.find_descendants(PACKAGE) | {PACKAGE}
        imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in sorted(modules)}
        lines = []
        while True:
            try:
                graphlib.TopologicalSorter(imports).prepare()
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
                lines.append(" -> ".join(cycle))
                imports[cycle[0]].remove(cycle[1])
            else:
                return ContractCheck(kept=not lines, metadata={"lines": lines})


class UntypedMappings(Listing):
    """Counts the lines that type a mapping's values as anything, which often hides a record."""

    most = fields.IntegerField(minimum=0)

    def check(self, graph, verbose):
        counts = {
            path: len(re.findall(r"(?m)^.*\[str, (?:Any|object)\]", path.read_text(encoding="utf-8")))
            for path in sorted(Path(PACKAGE).rglob("*.py"))
        }
        lines = [f"{path}: {count}" for path, count in counts.items() if count]
        return ContractCheck(kept=sum(counts.values()) <= self.most, metadata={"lines": lines})
