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

def gpu_hours_saved($policy): 100 * (of($policy) | mean(.gpu_hours_saved));

def worst_job($policy): of($policy) | map(.worst_job_ratio) | max;

# Over the best baseline that keeps the bound in every run, as `fair` does.
def lead($bound): . as $runs
    | gpu_hours_saved("tactus")
        - ([(policies - ["tactus"])[] as $policy | $runs
            | select(worst_job($policy) <= $bound) | gpu_hours_saved($policy)] | max);

def policy_rows:
    ["policy", "GPU-hours", "worst job", "in any run", "communication", "iteration", "jobs starved"],
    (policies[] as $policy
        | [$policy, (gpu_hours_saved($policy) | fixed(1) + "%"),
            ((of($policy) | mean(.worst_job_ratio)), worst_job($policy) | fixed(2))]
            + (savings($policy; "fair") | map(. + "%"))
            + [of($policy) | map(.starved_jobs) | add]);

def against_cassini(f):
    (group_by(.scenario) | map(saved("tactus"; "cassini"; f))) as $each
    | "\(saved("tactus"; "cassini"; f) | fixed(1))% saved; by scenario from "
        + "\($each | min | fixed(1))% to \($each | max | fixed(1))%";

def pair_rows:
    ["scenario", "fair over solo", "cassini", "tactus"],
    (group_by(.scenario)[]
        | [.[0].scenario,
            ([slowdown("fair"; .comm_slowdown, .iteration_slowdown) | fixed(2)] | join("/")),
            (savings("cassini", "tactus"; "fair") | join("/"))]);
