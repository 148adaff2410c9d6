# Tables of what scripts/lib/health_bench measures, with tabs between their columns.

def tenths: . * 10 | round | "\(. / 10 | floor).\(. % 10)";
def percent: 100 * . | if . < 0 then "-" + (-. | tenths) else tenths end + "%";
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def count(condition): map(select(condition)) | length;
def share(condition): 100 * count(condition) / length;

def delays(field): map(field | values) | if length > 0 then (median, max | tenths) else "-", "-" end;
def range_of(field): map(field | values) | if length > 0 then [min, max | percent]
    | if .[0] == .[1] then .[0] else join(" to ") end else "-" end;
def busiest: [0, (group_by(.job)[] | map(.before.mean_ms | values) | select(length > 0) | max / min - 1)] | max;

# Of faults, with a row for each value of the key, in the order of their first faults.
def table($title; key):
    [$title, "count", "reported", "median s", "worst s", "right", "median s", "worst s", "true cost", "stated cost"],
    (group_by(key) | sort_by(.[0].number)[]
     | [(.[0] | key), length, count(.is_reported), delays(.reported_s), count(.is_right), delays(.right_s),
        range_of(.true_cost), range_of(.last_health.cost)])
    | @tsv;

def describe_health:
    if . == null then "no job"
    else [.state, .cause // empty, (.ranks[] | "rank \(.rank)"),
          (.connections[] | "\(.from.host)>\(.to.host)"), .links[]] | join(" ") end;

def misses:
    .[] | select(.is_reported and .is_right and .has_worked | not)
    | [.number, .instruction, .job, .mode, if .has_fabric then "fabric" else "no fabric" end,
       .error // ([if .has_worked then empty else "the fault did not do what it says" end,
                   if .has_false_alarm then "an alarm before the fault" else empty end,
                   (.reported_s | if . then "reported after \(tenths) s" else "never reported" end),
                   (.accused[] | "accused rank \(.)"),
                   "at last: \(.last_health | describe_health)"] | join("; "))]
    | @tsv;

def healthy_jobs:
    ["job", "iterations", "mean ms", "collectives seen", "pauses", "polls", "with unknown ranks", "alarms"],
    (.[] | [.name, .iterations.count, .iterations.mean_ms // "-", .collectives, .pauses, .polls,
            .unknown_polls, .alarms])
    | @tsv;

# In percent. The rest is a job's late start, so a run of minutes comes near 100.
def min_busy: .duration_s as $all_s | .jobs | map(select(.name != "short")
    | .iterations.count * (.iterations.mean_ms // 0) / 1e3 + 60 * .pauses) | 100 * min / $all_s;
