"""What users do to share work: threads, and pickling for other processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import maxent_cvx as mx


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "fault",
    [
        lambda: mx.parse("(a)[2]"),
        lambda: mx.solve(mx.load("examples/opinions.kb")),
        lambda: mx.solve(mx.load("examples/birds.kb"), max_iters=0),
        lambda: mx.solve(mx.load("examples/birds.kb"), solver="CLARABEL", max_iter=1),
        lambda: mx.solve(mx.load("examples/cold.kb").resized(Person=50), formulation="worlds"),
        lambda: mx.solve(mx.load("examples/cold.kb").resized(Person=50), formulation="factored"),
        lambda: mx.solve(mx.load("examples/mirror.kb"), "averaging").query("reading(ann)"),
    ],
)
def test_errors_can_be_pickled(fault):
    with pytest.raises(mx.Error) as caught:
        fault()
    error, copy = caught.value, copied(caught.value)
    assert (type(copy), str(copy), copy.status, vars(copy).keys()) == (
        type(error),
        str(error),
        error.status,
        vars(error).keys(),
    )


def constrained():
    program = mx.compile(mx.load("examples/birds.kb"))
    return program.solve("CLARABEL", constraints=[program.probability("bird") <= 0.2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: mx.solve(mx.load("examples/birds.kb")),
        lambda: mx.solve(mx.load("examples/birds.kb"), solver="CLARABEL").given("bird"),
        lambda: mx.solve(mx.load("examples/cold.kb").resized(Person=20)),
        lambda: mx.solve(mx.load("examples/cold.kb"), "grounding"),
        lambda: mx.solve(mx.load("examples/opinions.kb"), repair=True),
        lambda: mx.solve(mx.parse("P = {i, j}\nb(P), f(P)\n(f(X) | b(X))[0.8] (b(i))[0.9]"), "averaging"),
        lambda: mx.solve(mx.parse("(b | a)[0.5] (b | a, c)[0.500000000001] (b | a, !c)[0.499999999997]")),
        lambda: mx.load("examples/smokers.mln"),
        constrained,
    ],
)
def test_models_and_samples_can_be_pickled_after_use(make):
    model = make()
    marginals, sample = model.marginals(), model.sample(3, seed=1)
    assert copied(model).marginals() == pytest.approx(marginals)
    assert list(copied(sample)) == list(sample)


@pytest.mark.parametrize("system", ["p", "z", "lex", "w", "c"])
def test_threads_share_a_default_reasoner(system):
    kb = mx.parse("(f | b) (b | p) (!f | p) (w | b)")
    queries = ["f | p", "!f | p", "w | p", "f | b, !p", "p | b", "!p | f"] * 50
    expected = [mx.defaults.DefaultReasoner(kb).entails(query, system) for query in queries[:6]] * 50
    reasoner = mx.defaults.DefaultReasoner(kb)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda query: reasoner.entails(query, system), queries)) == expected
    assert copied(reasoner).entails(queries[1], system) == expected[1]
