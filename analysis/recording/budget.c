#include "analysis/recording/budget.h"

/* About a millisecond's work. */
#define STEPS_BETWEEN_CHECKS 1024

bool budget_check(struct budget *budget, struct error *error)
{
    if (!budget || budget->has_time(budget->context))
        return true;
    budget->is_spent = true;
    return error_set(error, "its recordings take too long to read; give --at and a short --window, "
                            "or ask an operator to read the files");
}

bool budget_step(struct budget *budget, size_t held_bytes, struct error *error)
{
    if (!budget)
        return true;
    if (held_bytes <= budget->max_bytes)
        return budget->step_count++ % STEPS_BETWEEN_CHECKS != 0 || budget_check(budget, error);
    budget->is_spent = true;
    return error_set(error, "its recordings of that time take too much memory; give a shorter "
                            "--window, or ask an operator to read the files");
}
