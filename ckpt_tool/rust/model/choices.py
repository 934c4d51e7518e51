"""Turns a candidate whose sizes depend on a run-time choice into one candidate for each answer.

For `let width = if large { 16 } else { 8 }`, the interpreter takes both branches and gives an unknown width, whose
reason names the `if`. The function is then run again, once with each branch. A size that comes from a
command-line argument is tried with that argument's default in the same way.
"""

from collections.abc import Callable
from functools import partial

from ckpt_tool.core.schema import Choice, doubts
from ckpt_tool.rust.interpreter.inputs import ArgumentKey, ProgramInputs, argument_key
from ckpt_tool.rust.model.candidates import Candidate, distinct
from ckpt_tool.rust.model.watching import YES_OR_NO, Decision, Question

_MOST_CANDIDATES = 32
_MOST_DEFAULTS = 24

_Rerun = Callable[[tuple[Decision, ...]], list[Candidate]]


class TooManyChoices(Exception):
    """To try only some would make a file that fits one of the others a misfit."""


def split(candidate: Candidate, inputs: ProgramInputs, by_path: bool = False) -> list[Candidate]:
    """The candidate itself if no choice bears on it, or if there are too many.

    `by_path` is for a list of loads, where only the choices that bear on the file and the options count.
    """
    try:
        return _split(candidate, inputs, by_path)
    except TooManyChoices:
        return [candidate]


def _split(candidate: Candidate, inputs: ProgramInputs, by_path: bool) -> list[Candidate]:
    done: list[Candidate] = []
    waiting = [candidate]
    while waiting:
        if len(done) + len(waiting) > _MOST_CANDIDATES:
            raise TooManyChoices
        current = waiting.pop(0)
        choice = _next_choice(current, by_path)
        if choice is None:
            done += _with_and_without_defaults(current, inputs, by_path)
            continue
        answers = _answers(current, choice)
        waiting += answers
        if not answers:
            done.append(current)
        elif current.questions and choice in current.questions.repeated:
            done.append(current._replace(is_fallback=True))
    return distinct(sorted(done, key=lambda found: found.is_fallback))


def _with_and_without_defaults(candidate: Candidate, inputs: ProgramInputs, by_path: bool) -> list[Candidate]:
    """The user may give other arguments than the defaults, so the open candidate stays as a fallback."""
    tried = [part for found in _with_defaults(candidate, inputs, by_path) for part in _split(found, inputs, by_path)]
    useful = [found for found in tried if _tells_more(found, candidate, by_path)]
    if not useful:
        return [candidate]
    return useful if candidate.defaults else [*useful, candidate._replace(is_fallback=True)]


def _tells_more(found: Candidate, candidate: Candidate, by_path: bool) -> bool:
    if found.load != candidate.load:
        return True
    if by_path and found.file and candidate.file:
        return found.file.fills_in(candidate.file)
    return not found.equals(candidate)


def _with_defaults(candidate: Candidate, inputs: ProgramInputs, by_path: bool) -> list[Candidate]:
    """Built again, with the defaults of the arguments that leave it open."""
    reasons = [] if by_path else list(doubts(candidate.schema))
    if candidate.load:
        reasons += [option.why for option in candidate.load.unknown]
    file = candidate.file
    if by_path and file and file.why_unknown and file.by_default is None:
        reasons.append(file.why_unknown)
    known = [key for key in dict.fromkeys(map(argument_key, reasons)) if key in inputs.defaults]
    blamed = [key for key in known if inputs.defaults[key].spelling not in candidate.defaults]
    if not blamed or candidate.rerun is None or len(candidate.defaults) >= _MOST_DEFAULTS:
        return []
    return _rerun_with_defaults(candidate.rerun, inputs, blamed, candidate.decisions)


def _rerun_with_defaults(
    rerun: _Rerun, inputs: ProgramInputs, arguments: list[ArgumentKey], decisions: tuple[Decision, ...]
) -> list[Candidate]:
    with inputs.taking_defaults(arguments):
        candidates = rerun(decisions)
    again = partial(_rerun_with_defaults, rerun, inputs, arguments)
    spellings = tuple(inputs.defaults[argument].spelling for argument in arguments)
    return [candidate._replace(rerun=again, defaults=candidate.defaults + spellings) for candidate in candidates]


def _next_choice(candidate: Candidate, by_path: bool) -> Choice | None:
    if candidate.questions is None:
        return None
    questions = candidate.questions.by_choice
    reasons = candidate.reasons_of_load() if by_path else candidate._replace(file=None).reasons()
    for choice in dict.fromkeys(reason.choice for reason in reasons):
        if choice in questions and _may_decide(candidate, questions[choice]):
            return choice
    return None


def _may_decide(candidate: Candidate, question: Question) -> bool:
    if candidate.call and question.options == YES_OR_NO:
        return False  # a constructor's switch is not a preset: the program that calls it has one answer
    if question.options == YES_OR_NO and _is_open_either_way(candidate, question):
        return False
    return all(question.is_independent_of(decision.question) for decision in candidate.decisions)


def _is_open_either_way(candidate: Candidate, question: Question) -> bool:
    """The switch comes with the same argument as the sizes do, as in a config of which nothing is known."""
    return question.origin in doubts(candidate.schema) and candidate.is_vague


def _answers(candidate: Candidate, choice: Choice) -> list[Candidate]:
    if candidate.rerun is None or candidate.questions is None:
        return []
    question = candidate.questions.by_choice[choice]
    answers = []
    for option in range(len(question.options)):
        answers += candidate.rerun((*candidate.decisions, Decision(question, option)))
    return answers
