"""Turns a candidate whose sizes depend on a run-time choice into one candidate for each answer.

For `let width = if large { 16 } else { 8 }`, the interpreter takes both branches and gives an unknown width, whose
reason names the `if`. The function is then run again, once with each branch.
"""

from ckpt_tool.core.schema import Choice
from ckpt_tool.rust.model.candidates import Candidate, distinct
from ckpt_tool.rust.model.watching import YES_OR_NO, Decision, Question

_MOST_CANDIDATES = 32


def split(candidate: Candidate) -> list[Candidate]:
    """The candidate itself if no choice bears on it, or if there are too many."""
    done: list[Candidate] = []
    waiting = [candidate]
    while waiting:
        if len(done) + len(waiting) > _MOST_CANDIDATES:
            return [candidate]
        current = waiting.pop(0)
        choice = _next_choice(current)
        answers = _answers(current, choice) if choice else []
        waiting += answers
        if not answers:
            done.append(current)
        elif current.questions and choice in current.questions.repeated:
            done.append(current._replace(is_fallback=True))
    return distinct(sorted(done, key=lambda found: found.is_fallback))


def _next_choice(candidate: Candidate) -> Choice | None:
    if candidate.questions is None:
        return None
    questions = candidate.questions.by_choice
    for choice in dict.fromkeys(reason.choice for reason in candidate.reasons()):
        if choice in questions and _may_decide(candidate, questions[choice]):
            return choice
    return None


def _may_decide(candidate: Candidate, question: Question) -> bool:
    if candidate.call and question.options == YES_OR_NO:
        return False  # a constructor's switch is not a preset: the program that calls it has one answer
    return all(question.is_independent_of(decision.question) for decision in candidate.decisions)


def _answers(candidate: Candidate, choice: Choice) -> list[Candidate]:
    if candidate.rerun is None or candidate.questions is None:
        return []
    question = candidate.questions.by_choice[choice]
    answers = []
    for option in range(len(question.options)):
        answers += candidate.rerun((*candidate.decisions, Decision(question, option)))
    return answers
