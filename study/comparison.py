"""The result of comparing groups of runs."""

import json
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..arena.results import versions
from ..engine.rules import Rules
from ..engine.state import Array
from ..render.pages import pdf, svg
from ..render.result import Block, Result
from ..render.tables import Table, as_csv, as_latex, as_markdown
from ..support.errors import one_of
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, report_files, write_output
from .curves import AXES, plot_curves

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

FILES = {
    "compare.json": Kind.json("comparison"),
    "index.html": Kind.page("comparison"),
    "groups.csv": Kind("table of groups", rb"\Aname,seeds,loss_rate,low,high"),
    "gaps.csv": Kind("table of gaps", rb"\Aa,b,difference,low,high,distinct"),
    "tables.md": Kind("comparison in Markdown", rb"\A\| group \| seeds \| loss rate \|"),
    "tables.tex": Kind("comparison in LaTeX", rb"\A.*\n.*\ngroup & seeds & loss rate &"),
    **{f"curves-{axis}.svg": Kind("plot", rb"<dc:title>kozyri</dc:title>") for axis in AXES},
    **{f"curves-{axis}.pdf": Kind("plot", rb"/Creator \(kozyri\)", at_end=True) for axis in AXES},
}


@dataclass(frozen=True)
class Group:
    """`low` and `high` bound a 95% interval for the mean loss rate of its setting, over seeds."""

    name: str
    seeds: int
    loss_rate: float
    low: float
    high: float
    runs: dict[str, float]  # the loss rate of each run or agent
    keys: dict[str, Any]  # in which the groups differ
    identities: dict[str, str] = field(default_factory=dict)  # of each run or agent
    checkpoints: dict[str, str] = field(default_factory=dict)  # that played, for each run


@dataclass(frozen=True)
class GroupGap:
    """The loss rate of `a` less that of `b`. The intervals of all pairs hold together at 95%."""

    a: str
    b: str
    difference: float
    low: float
    high: float
    distinct: bool


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Groups by loss rate, best first."""

    kind: ClassVar[str] = "comparison"
    groups: tuple[Group, ...]
    gaps: tuple[GroupGap, ...]
    rules: Rules
    deals: int
    seed: int
    warnings: tuple[str, ...]
    interrupted: bool
    curves: dict[str, list[dict[str, Array]]] = field(compare=False)

    def plot(self, against: str = "moves") -> "Figure":
        """The learning curves, against `moves` or `cpu`."""
        return plot_curves(self.curves, one_of("axis", against, AXES))

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each group."""
        import pandas

        header, *rows = self._rows()
        return pandas.DataFrame(rows, columns=header)

    def to_markdown(self) -> str:
        return "\n".join(map(as_markdown, self._tables()))

    def to_latex(self) -> str:
        return "\n".join(map(as_latex, self._tables()))

    def save(self, folder: PathLike) -> None:
        """Write JSON, one self-contained page, the tables and the plots into a folder."""
        check_outputs(files := report_files(Path(folder), FILES))
        gaps = [[column.name for column in fields(GroupGap)], *map(astuple, self.gaps)]
        figures, plots = [self.plot(axis) for axis in AXES], self._plots()
        texts = self._json(), self._html(plots, page=True), as_csv(self._rows()), as_csv(gaps)
        contents: tuple[str | bytes, ...] = (
            *texts,
            self.to_markdown(),
            self.to_latex(),
            *plots.values(),
            *map(pdf, figures),
        )
        for (path, kind), content in zip(files, contents, strict=True):
            write_output(path, kind, content)

    def _repr_html_(self) -> str:
        return self._html(self._plots(), page=False)

    def _plots(self) -> dict[str, bytes]:
        return {f"By {words}": svg(self.plot(axis)) for axis, words in AXES.items()}

    def _rows(self) -> list[list[Any]]:
        header = ["name", "seeds", "loss_rate", "low", "high", *self.groups[0].keys]
        return [header, *([*astuple(group)[:5], *group.keys.values()] for group in self.groups)]

    def _data(self) -> dict[str, Any]:
        data = {"groups": [*map(asdict, self.groups)], "gaps": [*map(asdict, self.gaps)]}
        about = {"deals": self.deals, "seed": self.seed, "interrupted": self.interrupted}
        return {
            **data,
            "warnings": list(self.warnings),
            **self.rules.to_dict(),
            **about,
            "versions": versions(),
        }

    def _tables(self) -> list[Table]:
        few = {group.name for group in self.groups if group.seeds < 2}
        rows = [
            [
                g.name,
                str(g.seeds),
                f"{g.loss_rate:.1%}",
                "-" if g.name in few else f"{g.low:.1%} to {g.high:.1%}",
            ]
            for g in self.groups
        ]
        gaps = [
            [
                f"{gap.a} vs {gap.b}",
                f"{100 * gap.difference:+.1f}",
                *_verdict(gap, bool({gap.a, gap.b} & few)),
            ]
            for gap in self.gaps
        ]
        keys = [
            [
                g.name,
                *(
                    "-" if v is None else json.dumps(v, ensure_ascii=False).strip('"')
                    for v in g.keys.values()
                ),
            ]
            for g in self.groups
        ]
        varied = list(self.groups[0].keys)
        tables = [
            Table("Groups", ["group", "seeds", "loss rate", "95% interval"], rows),
            Table("Gaps in loss rate", ["pair", "points", "95% for all pairs", "verdict"], gaps),
            Table("Keys that differ", ["group", *varied], keys if varied else []),
        ]
        return [table for table in tables if table.rows]

    def _blocks(self) -> list[Block]:
        runs = sum(len(group.runs) for group in self.groups)
        headline = f"{self.rules}; {runs} runs meet on {self.deals:,} deals, seed {self.seed}"
        same = len(self.curves) == len(self.groups) > 1 and not self.groups[0].keys
        return [
            [f"{headline}; par is {1 / self.rules.players:.1%}"],
            *self._tables(),
            ["The groups differ in no key of their configs."] * same,
            [f"Warning: {warning}" for warning in self.warnings],
        ]


def _verdict(gap: GroupGap, too_few: bool) -> list[str]:
    if too_few:
        return ["-", "too few seeds"]
    verdict = "the first loses less" if gap.distinct else "cannot be told apart"
    return [f"{100 * gap.low:+.1f} to {100 * gap.high:+.1f}", verdict]
