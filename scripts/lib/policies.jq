# For scripts/bench/policies. The input is a list of the simulator's runs, each with its scenario.

def of($policy): map(select(.policy == $policy));
def mean(f): map(f) | add / length;
def policies: reduce .[].policy as $policy ([]; if index([$policy]) then . else . + [$policy] end);

def fixed($decimals):
    (fabs * pow(10; $decimals) | round | tostring) as $digits
    | (if $digits | length > $decimals then "" else "0" * ($decimals + 1 - ($digits | length)) end
        + $digits) as $padded
    | (if . < 0 and $digits != "0" then "-" else "" end)
        + $padded[:-$decimals] + "." + $padded[-$decimals:];

# A run's slowdown is the mean over its jobs, and this is the mean over runs.
def slowdown($policy; f): of($policy) | [map([f]) | transpose[] | add / length][];

def saved($policy; $baseline; f): 100 * (1 - slowdown($policy; f) / slowdown($baseline; f));

def savings($policy; $baseline):
    [saved($policy; $baseline; .comm_slowdown), saved($policy; $baseline; .iteration_slowdown)]
    | map(fixed(1));

def best_baseline: . as $runs
    | policies - ["tactus"] | min_by(. as $policy | $runs | slowdown($policy; .iteration_slowdown));

def lead:
    saved("tactus"; "fair"; .iteration_slowdown) - saved(best_baseline; "fair"; .iteration_slowdown);

def policy_rows:
    ["policy", "communication", "iteration", "worst job", "in any run", "jobs starved"],
    (policies[] as $policy
        | [$policy] + (savings($policy; "fair") | map(. + "%"))
            + (of($policy) | [(mean(.worst_job_ratio), (map(.worst_job_ratio) | max) | fixed(2)),
                (map(.starved_jobs) | add)]));

def against_cassini(f):
    (group_by(.scenario) | map(saved("tactus"; "cassini"; f))) as $each
    | "\(saved("tactus"; "cassini"; f) | fixed(1))% saved; by scenario from "
        + "\($each | min | fixed(1))% to \($each | max | fixed(1))%";

def losses:
    [group_by(.scenario)[] | select(lead < -0.05)
        | "\(.[0].scenario) (\(best_baseline), \(-lead | fixed(1)) points)"]
    | if length > 0 then join(", ") else "none" end;

def pair_rows:
    ["scenario", "fair over solo", "cassini", "tactus"],
    (group_by(.scenario)[]
        | [.[0].scenario,
            ([slowdown("fair"; .comm_slowdown, .iteration_slowdown) | fixed(2)] | join("/")),
            (savings("cassini", "tactus"; "fair") | join("/"))]);
