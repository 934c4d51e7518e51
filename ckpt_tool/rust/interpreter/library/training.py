"""Burn's `Learner` and optimizers. Training changes a model's values, and never its shapes."""

from ckpt_tool.burn import releases
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import is_module
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import UNKNOWN, function, method
from ckpt_tool.rust.interpreter.values import Record, Value


@function("Learner", "new")
@method(UNKNOWN, "build")
def _learner(call: Call) -> Value | None:
    """`LearnerBuilder::build` and `Learner::new` take the model, its optimizer and a learning rate."""
    if len(call.arguments) < 3 or not is_module(call.raw(0)):
        return None
    return Record(Type("Learner"), None, {"model": call.argument(0)})


@method("Learner", "fit")
@method(UNKNOWN, "launch")
def _train(call: Call) -> Value | None:
    learner = call.receiver if call.name == "fit" else call.argument(0)
    if not isinstance(learner, Record) or learner.type.head != "Learner":
        return None
    if call.frame.run.project.burn in releases.TRAINING_RESULT:
        return Record(Type("TrainingResult"), None, {"model": learner.fields["model"]})
    return learner.fields["model"]


@method(UNKNOWN, "step")
def _optimizer_step(call: Call) -> Value | None:
    """`optimizer.step(learning_rate, model, gradients)`."""
    return call.argument(1) if len(call.arguments) == 3 and is_module(call.raw(1)) else None
