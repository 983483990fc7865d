"""Jobs for the main job's suites. Each is timed from the text of a base to the answer of its query."""

import plain

import maxent_cvx as mx
from maxent_cvx.solvers.accuracy import options_for

_TINY = "a1, a2\n(a1 | a2)[0.3]\n? a1 | a2"


def script(text, solver, options="its own"):
    chosen = options_for(solver, {}) if options == "our" else {}
    plain.propositional(_TINY, solver, chosen)
    return lambda: {"answer": float(plain.propositional(text, solver, chosen))}


def untuned(text, solver):
    """The same problem and options as the script. They reach the certificate only at a loose tolerance."""

    def solved(kb):
        program = mx.compile(kb)
        program.problem.solve(solver=solver)
        return {"answer": program.model(tol=1e-2).query(kb.queries[0])}

    solved(mx.parse(_TINY))
    return lambda: solved(mx.parse(text))


def cold_script(solver, people):
    plain.propositional(_TINY, solver, {})
    return lambda: {"answer": float(plain.common_cold(people, solver, {}))}


def ours(text, **settings):
    mx.solve(mx.parse(_TINY), **settings)

    def run():
        kb = mx.parse(text)
        model = mx.solve(kb, **settings)
        return {
            "answer": model.query(kb.queries[0]),
            "residual": model.certificate.residual,
            "plan": model.program.reason,
        }

    return run


def cold(people):
    return ours(mx.bench.generate("cold", people=people))


def raw(text, solver, formulation, **options):
    """A conic solver alone on our circuit: no search for hidden null worlds, and no certificate."""
    mx.solve(mx.parse(_TINY), solver=solver)
    return lambda: {
        "status": mx.compile(mx.parse(text), formulation=formulation, presolve="declared").run(solver, **options).status
    }


def marginals(text):
    model = mx.solve(mx.parse(text))
    return lambda: {"marginals": len(model.marginals())}


def solve_only(text):
    kb = mx.parse(text)
    mx.solve(mx.parse(_TINY))
    return lambda: {"entropy": mx.solve(kb).entropy}


def strict_chain(atoms):
    rules = [f"(a{n + 1} | a{n})[1]" for n in range(1, atoms)] + [f"(a{atoms // 4})[0.2] (a{atoms // 2})[0.3]"]
    return "\n".join([*rules, f"(a{atoms - 5} | !a{atoms // 2})[0.9]", f"? a{atoms}"])


def flock(animals):
    return f"Animal = {{a1..a{animals}}}\nbird(Animal), flies(Animal)\n(flies(X) | bird(X))[0.9]\n? flies(a1)"


def triples(atoms, width=None, seed=0):
    """Twice as many rules as atoms, each over three atoms: wider than the harness's mix of one, two and three."""
    declarations, *rules, query = mx.bench.generate(
        "band", atoms=atoms, width=width or atoms, rules=7 * atoms, seed=seed
    ).splitlines()
    return "\n".join([declarations, *[rule for rule in rules if ", " in rule][: 2 * atoms], query])
