# shellcheck shell=bash
# Sourced by the scripts that use the testbed.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"
# shellcheck source=scripts/lib/nccl.sh
source scripts/lib/nccl.sh

# Runs side by side. Each gets two cores, so that one's start does not delay another's collectives.
parallel=${PARALLEL:-$(($(nproc) < 16 ? ($(nproc) + 1) / 2 : 8))}

# For the chaos run, which times its recoveries: where we may, we let its processes wake first.
priority=(chrt --rr 1)
"${priority[@]}" true 2>/dev/null || priority=()

# build_with_nccl TARGET [PACKAGE...]: where NCCL cannot be had, the testbed will say so.
build_with_nccl() {
    local library check=(build/bin/tactus testbed --check --ranks)
    need_packages "${build_packages[@]}" "${@:2}"
    nccl_provide || true
    configure build
    build build "$1"
    # The emulated GPU cannot describe an NCCL that is too old, or has no debug information.
    if [[ -e build/bin/tactus-gpu-job ]] && "${check[@]}" stand-in 2>/dev/null &&
        ! "${check[@]}" nccl && library=$(nccl_fetch "$nccl_usual_release"); then
        export LD_LIBRARY_PATH=${library%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    fi
}

# build_testbed [PACKAGE...]
build_testbed() {
    build_with_nccl testbed_programs "$@"
}

# testbed SCENARIO [FLAG...]: prints JSON. No benchmark's figure may come from stand-ins unasked.
testbed() {
    echo tactus testbed "$@" >&2
    build/bin/tactus testbed --json --ranks nccl --parallel "$parallel" "$@"
}

# query JSON EXPRESSION, where `run(POLICY)`, `job(NAME)` and `mean(FIELD)` pick from the results.
query() {
    # shellcheck disable=SC2016  # these are jq's variables
    jq -r '
        def run($policy): .runs[] | select(.policy == $policy);
        def job($name): .jobs[] | select(.name == $name);
        def mean(field): [.jobs[] | field] | add / length;
        def saved(figure): 100 * (1 - (run("tactus") | figure) / (run("fair") | figure));
        def both(figure; $scale; $unit):
            [run("fair", "tactus") | figure * $scale * 10 | round / 10] | join(" and ") + " " + $unit;
        def gpu_hours_saved: 100 * run("tactus").gpu_hours_saved;
        def worst_job_change: 100 * (run("tactus").worst_job_ratio - 1);
        def percent: "\(. * 10 | round / 10)%";
        '"$2" <<<"$1"
}

# report_times JSON: what `tactus` changed against `fair`. Needs targets.sh.
report_times() {
    figure "comm time, fair and tactus" "$(query "$1" 'both(mean(.comm_s); 1e3; "ms")')"
    figure "iteration time, fair and tactus" "$(query "$1" 'both(mean(.iteration_s); 1e3; "ms")')"
    figure "saved of each, seed by seed, with 95% intervals" "$(query "$1" 'run("tactus")
        | [[.comm_saved, .comm_saved_ci95], [.iteration_saved, .iteration_saved_ci95]]
        | map(map((. // 0) * 1e3 | round / 10) | "\(.[0])% +-\(.[1])") | join(" and ")')"
    figure "GPU-hours saved" "$(query "$1" 'gpu_hours_saved | percent')"
    figure "the worst job's iteration time, against fair" "$(query "$1" 'worst_job_change | percent')"
}
