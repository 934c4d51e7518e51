"""What each module's `forward` calls, read from its source.

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.blocks.iter().fold(x, |x, block| block.forward(x));
        if self.squash { tanh(self.head.forward(x)) } else { self.head.forward(x) }
    }

With two blocks and `squash` set, this calls blocks.0, blocks.1, head and tanh. The body is walked for one module of the
built model, so its lists and settings are known. Tensors are not: each is only the set of calls that it came from.
Where a condition is unknown, every branch is walked.

reader.py    the entry point
values.py    what an expression can stand for
fields.py    the values of a module's fields
walker.py    variables and the list of calls; the other files each walk one kind of syntax
"""
