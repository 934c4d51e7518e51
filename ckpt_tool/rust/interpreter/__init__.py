"""Runs Rust constructors without compiling them. A tensor is only a shape, and what is not known stays `Unknown`.

Take this function, called with `wide` unknown:

    fn new(wide: bool, device: &Device) -> Net {
        let hidden = if wide { 512 } else { 256 };
        let mut layers = vec![LinearConfig::new(784, hidden).init(device)];
        for _ in 0..2 { layers.push(LinearConfig::new(10, 10).init(device)); }
        Net { layers }
    }

1. `Session.run` makes a `Frame` (the variables in scope) and a `Machine` (what can change, and a budget of steps).
   `Frame.evaluate` hands each syntax node to the function that registered for its kind with `@evaluates`.
2. The condition is `Unknown`, so control.py has the machine run both branches. joining.py keeps what they agree on.
   Here that is nothing, so `hidden` is `Unknown`, with the reason "no value is given for `wide`".
3. calls.py resolves `LinearConfig::new` and `init`. Burn's layers are Rust too (rust/index writes them from a table),
   so functions.py runs them like the user's code. The weight is `Tensor((784, Unknown))`.
4. `layers` is `mut`, so it lives in a `Cell` of the machine. `push` has no source here: library/lists.py knows it.
5. The result is a `Record` whose `layers` are three `Items`. Every size is known but one, and that one says why.

values.py lists the kinds of value. To teach the interpreter a library, see library/registry.py.
"""
