/* What pacing does for a job, or would do. */
#pragma once

/* The part of its time that orders save it; below 0, a loss. Each is NAN where it is unknown. */
struct gain {
    double saved;
    double ci95; /* half the width of the interval */
};
