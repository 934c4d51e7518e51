"""What the words in tensor names mean. It knows the field's vocabulary, and no particular model."""


def _table(meanings: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {
        spelling.strip(): tuple(ideas.split())
        for ideas, spellings in meanings.items()
        for spelling in spellings.split(",")
    }


SYNONYMS = _table(
    {
        "attention": "attention, attentions, attn, att, atten, mha, mhsa, msa, multihead, multi head",
        "self attention": "sa, selfattention, selfattn, slf attn",
        "cross attention": "crossattention, crossattn, xattn, x attn, ca, encoder attn, encoder attention, enc attn, "
        "enc dec attention, encdec attn, src attn, source attention, memory attention",
        "after-attention": "post attention, post attn, post self attn",
        "query": "q, query, queries, wq, qs, qw, qproj",
        "key": "k, key, keys, wk, ks, kw, kproj",
        "value": "v, value, values, wv, vs, vw, vproj, val",
        "query key value": "qkv, wqkv",
        "query key": "qk, wqk",
        "key value": "kv, wkv",
        "output": "o, out, output, outputs, wo, ow, oproj, outproj",
        "input": "in, input, inputs, inp, wi",
        "ffn": "ffn, ff, mlp, pwff, feedforward, feed forward, ffw, ffwd, intermediate, dense relu dense",
        "gate": "gate, gating, w gate",
        "up": "upsample, upsampler, upsampling, upconv, deconv",
        "router": "router, routing",
        "norm": "norm, norms, ln, bn, gn, layernorm, layer norm, batchnorm, batch norm, groupnorm, group norm, rms, "
        "rmsnorm, rms norm, instancenorm, instance norm, normalization, normalisation, normalizer",
        "final norm": "ln f, norm f, lnf",
        "linear": "linear, linears, lin, fc, fcs, dense, proj, projs, projection, projections, affine",
        "conv": "conv, convs, convolution, convolutions, cv",
        "depthwise": "dw, depthwise, depth wise",
        "depthwise conv": "dwconv",
        "pointwise": "pw, pointwise, point wise",
        "pointwise conv": "pwconv",
        "shortcut": "shortcut, downsample, downsampler, downsampling, skip, residual, identity",
        "squeeze-excite": "se, squeeze excitation, squeeze excite",
        "embedding": "embedding, embeddings, embed, embeds, emb, embd, embedder, lookup",
        "token": "token, tokens, tok, word, words, vocab",
        "token embedding": "wte, shared",
        "position": "position, positions, positional, pos",
        "position embedding": "wpe, pe",
        "relative": "relative, rel",
        "segment": "segment, segments, seg, token type, type",
        "class": "cls, class",
        "scale": "scale, scaling, gain, ls, layer scale, layerscale, lambda, gamma",
        "block": "block, blocks, blk, layer, layers, h, resblocks, stage, stages, stack, cell, cells",
        "model": "model, module, net, network",
        "backbone": "backbone, trunk, body, features",
        "head": "head, heads, classifier, classification, logits, lm head, predictions, prediction, score, unembed",
        "pooler": "pooler, pool, pooling",
        "encoder": "encoder, encoders, enc",
        "decoder": "decoder, decoders, dec",
        "vision": "vision, visual, image, img",
        "text": "text, txt, language",
        "audio": "audio, speech",
        "source": "source, src",
        "target": "target, tgt, trg",
        "policy": "policy, actor, pi",
        "value critic": "critic, vf",
        "mean": "mean, mu, loc",
        "variance": "variance, var, logvar, sigma, std, logstd",
        "box": "box, boxes, bbox",
        "activation": "act, activation, prelu",
        "recurrent": "lstm, gru, rnn, bilstm, bigru, recurrent",
        "forward": "forward, fwd, fw",
        "reverse": "reverse, backward, bwd, bw, rev",
        "from-input": "ih, input transform, input to hidden",
        "from-state": "hh, hidden transform, hidden to hidden",
        "input-gate": "input gate",
        "forget-gate": "forget gate",
        "cell-gate": "cell gate",
        "output-gate": "output gate",
        "reset-gate": "reset gate",
        "update-gate": "update gate",
        "new-gate": "new gate",
        "pre": "pre, before",
        "post": "post, after",
        "final": "final, last",
        "first": "first, initial, init",
        "hidden": "hidden, mid, middle",
    }
)
"""A word or a phrase, and the ideas that it stands for."""
LONGEST_PHRASE = max(phrase.count(" ") for phrase in SYNONYMS) + 1

GENERIC = frozenset({"linear", "conv", "norm", "block", "model", "weight", "w", "c", "to", "transformer"})
"""Ideas that say what kind of layer it is, not which one."""

RELATED = frozenset(
    frozenset(pair.split())
    for pair in (
        "head output",
        "head final",
        "output final",
        "gate router",
        "stem embedding",
        "stem input",
        "post final",
        "source encoder",
        "target decoder",
        "down encoder",
        "up decoder",
        "bottleneck hidden",
    )
)

EXCLUSIVE = tuple(
    frozenset(group.split())
    for group in (
        "query key value",
        "encoder decoder",
        "attention ffn",
        "token position segment",
        "vision text audio",
        "source target",
        "forward reverse",
        "left right",
        "mean variance",
        "policy critic",
        "teacher student",
        "generator discriminator",
        "from-input from-state",
        "input-gate forget-gate cell-gate output-gate reset-gate update-gate new-gate",
    )
)
"""A name that has one idea of a group is not a name that has only another."""

SEQUENCES = tuple(
    tuple(sequence.split())
    for sequence in (
        "attention after-attention cross ffn",
        "gate up",
        "inner outer",
        "first second third fourth fifth sixth",
        "one two three four five six",
        "expand depthwise project",
        "encoder decoder",
    )
)
"""Ideas in the order in which data passes through them."""

CUSTOMARY_ORDER = ("query", "key", "value", "gate", "up", "down", "self", "cross")
"""How models usually declare such layers. It only picks between equal guesses."""

EARLY = frozenset(
    {"input", "entry", "pre", "first", "stem", "embedding", "early", "lower", "bottom", "front", "frozen"}
)
LATE = frozenset({"output", "exit", "post", "final", "late", "upper", "top", "back", "tail"})
