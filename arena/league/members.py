"""Who is in a league, which member each agent of a call turns out to be, and who can play.

Networks are kept in the file, so they play on when their run folder has changed or gone. A user's
own agent is not, and runs only if it is named again or its stored spec is trusted.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...agents.base import Agent
from ...agents.content import content_of
from ...agents.identity import (
    UNREPEATABLE,
    declared_identity,
    earlier_identities,
    is_given_as_class,
    without_source,
)
from ...agents.search.agent import SearchAgent
from ...agents.specs import Spec
from ...agents.user import UserAgent
from ...engine.rules import Rules
from ...nn.checkpoint import pack_checkpoint
from ...runner.job import Entrant, Job
from ...runner.paid import model_in
from ...support.errors import AgentError, KozyriError, declined, printable
from ...support.randomness import seeded_globals
from ..rank import distinct
from .store import Member

MAX_MEMBERS = 500
_PLAIN = r"(random|greedy|counter|solver|ismcts(:\d[\w,.]*)?|level:\d+)"  # They need no file.
_OURS = re.compile(rf"{_PLAIN}|mix:[\d.e+-]+={_PLAIN}(,[\d.e+-]+={_PLAIN})*")
_UNREPEATABLE = (
    "does not repeat its moves for the same seed, so the league cannot know it again. Let it "
    'take a seed, or give it an attribute such as identity = "v1"'
)


class Applicant(NamedTuple):
    """An agent that a call has built, before it is known which member it is."""

    name: str
    entrant: Entrant
    content: str
    identity: str
    earlier: list[str]  # what a league of an earlier release may have called it

    @classmethod
    def of(cls, job: Job, name: str, spec: Spec, rules: Rules) -> Self:
        with seeded_globals(0):
            entrant = job.enter(spec, rules)
        name, content = printable(name), content_of(entrant.agent)
        identity = job.identify(entrant, name)
        earlier = earlier_identities(entrant.agent, name, identity)
        return cls(name, entrant, content, identity, earlier)

    @property
    def agent(self) -> Agent:
        return self.entrant.agent

    @property
    def text(self) -> str | None:
        """The spec that builds it again, if it was given by one."""
        return self.entrant.spec.exact if self.entrant.spec.is_portable else None

    @property
    def inner(self) -> Any:
        return self.agent.inner if isinstance(self.agent, UserAgent) else self.agent

    @property
    def is_ours(self) -> bool:
        """Whether no user's code is part of it."""
        return without_source(self.identity) == self.identity or model_in(self.agent) is not None

    def has_name_of(self, member: Member) -> bool:
        return first_name(member) == self.name or member.name == self.name

    def may_be(self, member: Member) -> bool:
        by_name = self.has_name_of(member) or (self.text is not None and member.spec == self.text)
        by_content, declared = member.content == self.content, declared_identity(self.agent)
        if member.identity is None:  # Two settings of one user's class may have the same content.
            return by_content and (isinstance(self.inner, Agent) or by_name)
        if member.identity == self.identity:
            # Two people's files and classes may have the same names, and both declare "v1".
            is_doubtful = declared and not (self.is_ours or by_name or by_content)
            return not is_doubtful and not self.identity.startswith(UNREPEATABLE)
        # An earlier release did not note the source, but only the content.
        by_word = by_name and declared is not None and is_given_as_class(self.agent)
        is_model = model_in(self.agent) is not None
        return member.identity in self.earlier and (by_content or by_word or is_model)

    def is_copy_of(self, other: "Applicant") -> bool:
        """Whether two that have one identity are one agent. A wrong no only costs some games."""
        if self.is_ours or self.entrant.spec.is_same(other.entrant.spec):
            return True
        return type(self.inner) is type(other.inner) and self.content == other.content


def first_name(member: Member) -> str:
    """A member's name as it was entered, without the number that tells it from a namesake."""
    return re.sub(r" #\d+$", "", member.name)


def likeliest(
    applicant: Applicant, members: Sequence[Member], taken: Collection[int]
) -> int | None:
    """The id of the member that it is, if any, among those that are not taken."""
    fitting = (n for n, member in enumerate(members) if n not in taken and applicant.may_be(member))

    def likeness(number: int) -> tuple[bool, bool]:
        return applicant.has_name_of(members[number]), applicant.content == members[number].content

    return max(fitting, key=likeness, default=None)


@dataclass
class Roster:
    """The members by id, and the `entrants` of those that can play in this call."""

    rules: Rules
    members: list[Member]
    entrants: dict[int, Entrant] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def enter(self, applicants: Sequence[Applicant]) -> None:
        """Find each among the members, or else add it."""
        seated: dict[int, Applicant] = {}

        def is_known(applicant: Applicant) -> bool:
            return any(applicant.may_be(m) and applicant.has_name_of(m) for m in self.members)

        # Those that come under their own names first, so that no lookalike takes their places.
        for applicant in sorted(applicants, key=is_known, reverse=True):
            others = {n: other for n, other in seated.items() if not applicant.is_copy_of(other)}
            if (number := likeliest(applicant, self.members, others)) is None:
                number = self._add(applicant, seated)
            elif not applicant.has_name_of(member := self.members[number]):
                self.warnings.append(f"{applicant.name} is in the league as {member.name}.")
            if number not in seated:
                self._seat(number, seated.setdefault(number, applicant))

    def call_up(self, job: Job, folder: Path) -> None:
        """Build the members that were not named again. Their checkpoints are put in `folder`."""
        for number, member in enumerate(self.members):
            if number not in self.entrants:
                file = folder / f"{number}.safetensors"
                try:
                    spec = Spec.parse(_stored_spec(member, file, job.trust_code))
                    applicant = Applicant.of(job, first_name(member), spec, self.rules)
                    if not applicant.may_be(member):
                        is_lost = applicant.identity.startswith(UNREPEATABLE)
                        raise KozyriError(
                            f"it {_UNREPEATABLE}" if is_lost else "it has changed since it entered"
                        )
                    self._seat(number, applicant)
                except KozyriError as error:
                    if declined(error) is None:
                        advice = f"Mend it, or take it out with --remove {member.name}"
                        raise AgentError(f"{error}\n{advice}") from error.__cause__
                    cause = str(error).replace(str(file), "it").splitlines()[0]
                    self.warnings.append(f"{member.name} keeps its results, but sat out: {cause}.")

    def _add(self, applicant: Applicant, seated: dict[int, Applicant]) -> int:
        if len(self.members) >= MAX_MEMBERS:
            raise KozyriError(f"a league has room for {MAX_MEMBERS} agents")
        names = [member.name for member in self.members]
        *_, label = distinct([*names, applicant.name])
        if applicant.identity.startswith(UNREPEATABLE):
            self.warnings.append(f"{label} {_UNREPEATABLE}.")
        elif model_in(applicant.agent) and (setting := self._other_service(applicant)):
            self.warnings.append(
                f"{applicant.name} is at another service than before, and enters anew as {label}. "
                f"If the same model has only moved, remove that, and add the setting {setting}."
            )
        elif label != applicant.name and names.index(applicant.name) not in seated:
            self.warnings.append(f"{applicant.name} has changed, and enters anew as {label}.")
        self.members.append(Member(label, applicant.content, *self._kept(applicant)))
        return len(names)

    def _other_service(self, applicant: Applicant) -> str:
        """The `service=` of a member that differs from this model in nothing else."""
        start = f"{without_source(applicant.identity)} @"
        known = (member.identity or "" for member in self.members)
        return next((each.removeprefix(start) for each in known if each.startswith(start)), "")

    def _seat(self, number: int, applicant: Applicant) -> None:
        member = self.members[number]
        if model := model_in(applicant.agent):
            model.go_on_from("this league", member.models.splitlines())
        content = applicant.content if applicant.has_name_of(member) else member.content
        is_lost = applicant.identity.startswith(UNREPEATABLE) and member.identity is not None
        identity = member.identity if is_lost else applicant.identity
        self.members[number] = member._replace(content=content, identity=identity, failed=False)
        self.entrants[number] = applicant.entrant

    def _kept(self, applicant: Applicant) -> tuple[str | None, bytes | None]:
        """The spec and the checkpoint that the league stores for it."""
        inner = applicant.inner
        network = getattr(inner, "network", None) if isinstance(inner, Agent) else None
        # A checkpoint has no hooks, and declares no identity.
        if network is None or network.hooks() or declared_identity(applicant.agent):
            return applicant.text, None

        search = f"search:{inner.budget}" if isinstance(inner, SearchAgent) else None
        return search, pack_checkpoint(network, self.rules, 0)


def _stored_spec(member: Member, file: Path, trust_code: bool) -> str:
    """The spec of a member that was not named again. Its checkpoint is written to `file`."""
    if member.failed:
        raise KozyriError("it failed when it last played; name it again, or --remove it")
    if member.checkpoint is not None:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(member.checkpoint)
        search = re.fullmatch(r"search:\d+", member.spec or "")
        return f"{search[0]}:{file}" if search else str(file)
    if member.spec is None:
        raise KozyriError("it is a Python object, and must be given again")
    if not (_OURS.fullmatch(member.spec.lower()) or trust_code):
        raise KozyriError(f"name it again, or pass --trust-code to load {member.spec}")
    return member.spec
