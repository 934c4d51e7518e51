"""Propose the rules that make a checkpoint fit a model. `propose.propose` is the way in.

Take a PyTorch file and a Burn model:

    file                                   model
    h.{0,1}.attn.qkv.weight  [24, 8]       blocks.{0,1}.attention.{query,key,value}.weight  [8, 8]
    h.{0,1}.ln.weight        [8]           blocks.{0,1}.norm.gamma                          [8]
    position_ids             [1, 16]

1. `names` reads each name as ideas: `attn` and `attention` are one, and so are `ln` and `norm`.
2. `match` groups tensors into layers, cuts `qkv` into the three layers that it holds, and sees that `h` and `blocks`
   are the same list. It pairs the layers of one block by shape and name, and reuses the answer for the other block.
3. `plan` says what must happen to each tensor, and writes that in few rules: drop `position_ids`, rename
   `h.{i}.ln` and `weight`, split `qkv`, transpose the pieces.
4. `propose` applies the rules and compares again, so that nothing is shown untried.

Before these, `folding` puts plain weights in the place of scaled, normed or adapted ones, and `repeats` cuts long
lists down to a sample. For what no shape shows, such as rotary order, `plan` asks `convert`, which goes by the
config.json that `hub` reads.

A choice that the evidence does not settle carries a doubt, and its rule is written with `undecided = true`.
"""
