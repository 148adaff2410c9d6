/* The keys of what progress.h declares. Private to this folder. */
#pragma once

#include "common/wire/codec.h"
#include "common/wire/progress.h"

SCHEMA(report_launch, FIELD("shape", report_launch, shape), FIELD("age_ns", report_launch, age_ns));

SCHEMA(report_peer, FIELD("rank", report_peer, rank), FIELD("channel", report_peer, channel),
       FIELD("is_relaying", report_peer, is_relaying), FIELD("offered", report_peer, offered),
       FIELD("completed", report_peer, completed), FIELD("posted", report_peer, posted),
       FIELD("arrived", report_peer, arrived), FIELD("consumed", report_peer, consumed));

SCHEMA(report_neighbour, FIELD("rank", report_neighbour, rank));

SCHEMA(report_position, FIELD("member", report_position, member),
       FIELD("worker", report_position, worker), FIELD("rank", report_position, rank),
       FIELD("is_closed", report_position, is_closed),
       FIELD("is_unsure", report_position, is_unsure),
       FIELD("launch_count", report_position, launch_count),
       FIELD("digest", report_position, digest),
       LIST("launches", report_position, launches, launch_list_count, report_launch),
       FIELD("p2p_balance", report_position, p2p_balance),
       LIST("neighbours", report_position, neighbours, neighbour_count, report_neighbour),
       FIELD("has_network", report_position, has_network),
       FIELD("is_in_network", report_position, is_in_network),
       FIELD("details", report_position, details),
       LIST("peers", report_position, peers, peer_count, report_peer));

SCHEMA(report_tail, FIELD("member", report_tail, member), FIELD("peer", report_tail, peer),
       FIELD("bytes", report_tail, bytes), FIELD("time_ns", report_tail, time_ns));

SCHEMA(report_worker, FIELD("worker", report_worker, worker),
       FIELD("member", report_worker, member), ENUM("state", report_worker, state, WORKER_STATES),
       FIELD("quiet_ns", report_worker, quiet_ns), FIELD("pid", report_worker, pid),
       FIELD("gpu", report_worker, gpu), FIELD("intervals", report_worker, interval_count),
       FIELD("span_ns", report_worker, interval.span_ns),
       FIELD("gap_count", report_worker, interval.gap_count),
       FIELD("gaps_ns", report_worker, interval.gaps_ns),
       FIELD("longest_gap_ns", report_worker, interval.longest_gap_ns),
       FIELD("counted_ns", report_worker, interval.counted_ns),
       FIELD("collectives", report_worker, interval.collectives),
       FIELD("collective_bytes", report_worker, interval.collective_bytes),
       FIELD("held_ns", report_worker, interval.held_ns),
       FIELD("lag_ns", report_worker, interval.lag_ns),
       LIST("tails", report_worker, tails, tail_count, report_tail));
