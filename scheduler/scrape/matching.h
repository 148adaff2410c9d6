/*
 * Which link leaves from which scraped port. The operator's list comes first; then a description
 * that names a neighbour. A port is never guessed at: a wrong figure is worse than none.
 */
#pragma once

#include "scheduler/scrape/config.h"
#include "scheduler/scrape/parser.h"

struct match {
    const struct scraped_port *port;
    uint32_t link;
};

/*
 * Fills `matches`, which has room for every port, with at most one for each link, and returns how
 * many. `remark` is "" or says what could not be matched.
 */
size_t matching_find(const struct scrape_parser *parser, const struct scrape_target *target,
                     const struct fabric *fabric, struct match *matches, struct error *remark);
