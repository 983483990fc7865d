"""The numbers by which the solvers decide, each named for what it decides.

Errors of rows are relative to the size of their terms, unless a comment says otherwise.
"""

DEFAULT_TOL = 1e-6  # what the user accepts, in a rule's probability and in an answer

# Floats.
ROUNDING = 1e-16  # the relative error of one operation
SMALLEST = 1e-300  # keeps divisors above 0
FAINT = 1e-280  # a row whose terms sum to less is about to underflow, so floats cannot solve for it

# Newton's method.
TARGET = 1e-13  # the error at which it stops
RIDGE = 1e-12  # added to the scaled Hessian. Along a flat direction a true slope gives a long step, noise a short one
FLOOR_WITH_NULL_WORLDS = 1e-7  # where a row's terms may all tend to 0, its error is relative to at least this
GIS_TARGET = 1e-9

# What the end of a run says.
CONVERGED = 1e-9  # with a larger error, null worlds or nearly dependent rules may be the cause
SOLVED = 1e-6  # with a larger one, floats have failed
LARGE_MULTIPLIER = 1e3  # only nearly dependent rules need larger ones, whose differences floats round off
NOISE = 30.0  # the error of a gradient, in roundings
STEP_ACCURACY = 1e-3  # of conjugate gradients, for the step that estimates an answer's error
PROBE_ACCURACY = 1e-8  # of conjugate gradients, for the flat part of a vector
FLAT_IF_DIRECT = 1e-12  # what a direct solver leaves of a random vector along a direction of curvature 1e-6
FLAT_IF_ITERATIVE = 1e-3  # conjugate gradients leave less than this in every direction that they resolve
RESOLVED = 1e-8  # along a direction of more curvature, a step in floats tells the error
NEGLIGIBLE_DOUBT = 1e-2  # a shift that moves no log probability by this share of the tolerance is dropped
FAINT_ERROR = 1e-270  # by which any probability may be off while faint rows are not met

# The certificate.
GAP_ROUNDING = 1e-11  # of the terms of the duality gap, the share that is mere rounding
LARGEST_MULTIPLIER = 1e100  # a solver that gives more has diverged
UNPROVED_PREMISE = 1e-9  # where null worlds may remain, a less probable premise may be impossible
REPAIRED_PREMISE = 1e-7  # the same after a repair in floats

# A user's own solve.
ROUGHEST = 1e-3  # the largest error at which it still gives a model or a distribution
SOLVER_NOISE = 1e-8  # of the probabilities in its primal point, at the least
NOISE_SHARE = 1e-2  # a premise must outweigh that noise by the inverse of this

# Slopes.
SLOPE_ACCURACY = 1e-11  # of conjugate gradients
IDLE_MULTIPLIER = 1e-9  # a bound with a smaller multiplier is attained, but holds nothing in place

# Facial reduction.
DEEP_STEP = 0.1  # a Newton step that takes so much of some world's probability may be driving it to 0
VISIBLE_SPREAD = 1e-3  # a flat direction whose values over the worlds differ by less is likely a redundancy
NEGLIGIBLE_IN_GUESS = 1e-6  # entries of a direction below this share of its largest are taken for 0
HOPELESS_GUESS = 0.05  # a direction that some world exceeds by this much for each row is not worth rounding
CLEAR_REFUTATION = 1e-6  # a sum in floats that is below 0 by this share of its terms is so exactly
MOVING = 0.05  # a multiplier whose step is this share of the longest one has not settled
RUNAWAY = 10.0  # ordinary multipliers stay far below this
TIES = (1e-5, 1e-2)  # options this near to the best of their choice are tried as exact ties, in turn
INDEPENDENT_TIE = 1e-9  # a smaller pivot marks a tie that the others imply

# Linear programs.
BOUND_ERROR = 1e-8  # by which a bound from floats may miss the true one
HIGHS_FEASIBILITY = 1e-10
HIGHS_SMALLEST_ENTRY = 1e-12
INTERIOR_ACCURACY = 1e-14  # of the interior-point method, in its gap and its equations
NO_GAIN = 1e-13  # a relative improvement of an objective that is mere rounding
OPTIMALITY_GAP = 1e-12  # at which generating worlds stops
ROWS_MET = 1e-11  # the total by which generated worlds may miss the rows
BINDING_DUAL = 1e-11  # a row with a larger dual holds a bound in place
CEILING_ROUNDING = 1e-15  # the absolute error of a bound that a max pass proves
HEAD_START = 1e-6  # how far below the floats' ratio the exact search begins
VIOLATION_ERROR = 1e-7  # by which a least 1-norm or max-norm from floats may miss the true one
SHORTEST_ERROR = 1e-6  # the same for the 2-norm
VISIBLE_VIOLATION = 1e-6  # floats cannot tell a smaller violation, or share of the largest one, from 0
FADING_VIOLATION = 1e-4  # rows missed by less than this share of the most, yet visibly, show a violation that fades
