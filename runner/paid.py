"""Language models in journals, and the journal that their job has when the user names none.

That lies in the user's own folder, under a digest of what the job is, so the same job finds it
again and no other does. It is deleted once the job is whole and its results are saved.
"""

import contextlib
import contextvars
import hashlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import platformdirs

from ..agents.base import Agent
from ..agents.calls import Dialogue, Reply, Speaker
from ..agents.chat import without_call_settings
from ..agents.identity import without_source
from ..agents.llm import LanguageModel
from ..agents.specs import name_of
from ..agents.user import UserAgent
from ..engine.turn import Turn
from ..support.errors import KozyriError
from ..support.files import remove
from ..support.locks import InUse
from ..support.warning import say
from .journal import Answer, Journal

_finished: contextvars.ContextVar[list[Path]] = contextvars.ContextVar("finished")


def model_in(agent: Agent) -> LanguageModel | None:
    inner = agent.inner if isinstance(agent, UserAgent) else None
    return inner if isinstance(inner, LanguageModel) else None


def enter_model(journal: Journal, model: LanguageModel) -> str:
    """The identity under which a journal keeps a model's answers, whatever its limit of tokens."""
    own = f"declared:{model.identity}"
    asked, service = without_call_settings(without_source(own)), _service_in(own)
    name = model.identity.partition(",")[0]

    known = sorted(journal.identities)
    alike = [each for each in known if without_call_settings(without_source(each)) == asked]
    for old in (each for each in alike if not _service_in(each)):
        say(f"{journal.path} does not say which service {name} had, so it is taken for this one.")
        journal.rename(old, old + service)
    here = {without_source(each) + service for each in alike if _service_in(each) in ("", service)}
    if not here:
        _offer(journal.path, name, {_service_in(each).removeprefix(" @") for each in alike})
        return asked + service
    identity = own if own in here else min(here)  # Release 0.4 kept each limit's answers apart.
    model.go_on_from(journal.path, reported := journal.models(identity))
    if reported:
        say(f"{name} goes on from the answers of {', '.join(sorted(reported))}.")
    return identity


def _offer(place: Path, name: str, settings: Collection[str]) -> None:
    if settings:
        say(
            f"{place} has answers of {name} from another service, so it starts anew. If the same "
            f"model has only moved, stop, and add the setting {' or '.join(sorted(settings))}"
        )


def _service_in(identity: str) -> str:
    return identity.removeprefix(without_source(identity))


def open_journal(job: object, models: Iterable[LanguageModel]) -> Journal:
    """The journal of the job that `job` describes, by a `repr` that is the same in any process."""
    who = sorted({model.identity for model in models})
    asked = without_call_settings(ascii([job, [without_source(each) for each in who]]))
    stem = hashlib.sha256(asked.encode()).hexdigest()[:16]
    services = "+".join(sorted({each.rpartition("=")[2] for each in who}))[:150]
    folder = platformdirs.user_state_path("kozyri") / "journals"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise KozyriError(
            f"cannot keep a model's answers in {folder}: {error.strerror}; name a file with "
            "--journal, or a folder in XDG_STATE_HOME"
        ) from None
    # Copies of one job that run at once each have a journal, and a later one takes any of those.
    left = sorted(
        each for each in folder.glob(f"{stem}-*.sqlite") if _services_of(each) == services
    )
    if not left:
        others = map(_services_of, folder.glob(f"{stem}-*.sqlite"))
        _offer(folder, "this job's model", {f"service={each}" for each in others})
    new = (folder / f"{stem}-{services}-{n}.sqlite" for n in itertools.count(1))
    paths = itertools.chain(left, new)
    while True:
        with contextlib.suppress(InUse):
            journal = Journal(next(paths))
            break
    if journal.identities:
        say(f"Going on from the answers in {journal.path}")
    else:
        say(f"Until the job is finished, the answers are kept in {journal.path}")
    return journal


def _services_of(journal: Path) -> str:
    return journal.stem.partition("-")[2].rpartition("-")[0]


def discard(path: Path, only_if_empty: bool = False) -> None:
    """Delete a closed journal, unless a copy of its job has taken it since."""
    if (waiting := _finished.get(None)) is not None and not only_if_empty:
        waiting.append(path)
        return
    with contextlib.suppress(KozyriError, OSError):
        with contextlib.closing(Journal(path)) as journal:
            if only_if_empty and journal.identities:
                return
        remove(path)


@contextlib.contextmanager
def saving_results() -> Iterator[None]:
    """The jobs that finish in this block keep their journals until it ends without an error."""
    token = _finished.set(finished := list[Path]())
    try:
        yield
    finally:
        _finished.reset(token)
    for path in finished:
        discard(path)


@contextlib.contextmanager
def in_training(agent: Agent, job: object) -> Iterator[tuple[Agent, Path | None]]:
    """The agent as an opponent in training, and if it is a model, its journal to `discard`."""
    if (model := model_in(agent)) is None:
        yield agent, None
        return
    journal = open_journal(job, [model])
    try:
        yield UserAgent(_Journalled(model, journal), name_of(agent), agent.rules), journal.path
    finally:
        journal.close()
        discard(journal.path, only_if_empty=True)


class _Journalled(Speaker):
    """A model that keeps its own journal, since training has no matches to keep it by.

    The same training asks the same questions in the same order, so each is known by its text and
    by how often that has come before.
    """

    def __init__(self, model: LanguageModel, journal: Journal) -> None:
        self.concurrency = model.concurrency
        self._model, self._journal, self._asked = model, journal, Counter[bytes]()
        self._identity = enter_model(journal, model)

    def dialogue(self, turn: Turn) -> Dialogue:
        agent = self._journal.agent(self._identity, turn.rules)
        trail = hashlib.sha256(turn.text.encode())
        self._asked[trail.digest()] += 1
        trail.update(b"%d" % self._asked[trail.digest()])
        dialogue = self._model.dialogue(turn)
        try:
            call = next(dialogue)
            while True:
                question = trail.digest()[:16]
                known = self._journal.find(agent, question, call.limit)
                reply: Reply = known.reply if known else (yield call)
                if reply.text is not None:
                    if not known:
                        self._journal.add(agent, question, Answer(reply), call.limit)
                    trail.update(b"!" if reply.is_cut else b"?")
                call = dialogue.send(reply)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
