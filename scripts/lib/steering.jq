# For scripts/bench/steering.

def mean: add / length;
def fixed($decimals): pow(10; $decimals) as $scale | . * $scale | round / $scale;
def worst_scenario(figure): group_by(.file) | map(map(figure) | mean) | max;

# Of two runs of the simulator on one scenario and seed. The work is what $hashed completed.
def against($hashed):
    [[$hashed.jobs, .jobs] | transpose[] | select(.[0].iterations > 0)] as $pairs
    | def gpu_s($side): $pairs | map(.[0].iterations * .[0].gpus * .[$side].iteration_s) | add;
    {saved: (100 * (1 - gpu_s(1) / gpu_s(0))),
     worst: ($pairs | map(.[1].iteration_s / .[0].iteration_s) | max)};

# Of a testbed's timeline: for each job, its iterations' starts and lengths, in seconds.
def iterations:
    [.traceEvents[] | select(.name == "compute")] | group_by(.tid)
    | map(map(.ts / 1e6) | sort | [.[:-1], .[1:]] | transpose | map({at: .[0], took: (.[1] - .[0])}));

# The mean of the iterations that begin from $from_s on, a time of the run or of each job's own.
def mean_from($from_s): map(map(select(.at >= $from_s).took) | mean) | mean;
def mean_after_start($age_s): map(.[0].at as $start | [.] | mean_from($start + $age_s)) | mean;
