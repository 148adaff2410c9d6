/* The keys of what timeline.h declares. Private to this folder. */
#pragma once

#include "common/wire/health_schema.h"
#include "common/wire/progress_schema.h"
#include "common/wire/timeline.h"

SCHEMA(report_track, FIELD("member", report_track, member), FIELD("worker", report_track, worker),
       FIELD("rank", report_track, rank), FIELD("pid", report_track, pid),
       FIELD("gpu", report_track, gpu), FIELD("launch_count", report_track, launch_count),
       LIST("launches", report_track, launches, launch_list_count, report_launch));

SCHEMA(timeline_track, FIELD("host", timeline_track, host),
       FIELD("communicator", timeline_track, communicator), FIELD("size", timeline_track, size),
       FIELD("is_unknown", timeline_track, is_unknown), FIELD("read_ns", timeline_track, read_ns),
       FIELD("worker", timeline_track, report.worker), FIELD("rank", timeline_track, report.rank),
       FIELD("pid", timeline_track, report.pid), FIELD("gpu", timeline_track, report.gpu),
       FIELD("launch_count", timeline_track, report.launch_count),
       LIST("launches", timeline_track, report.launches, report.launch_list_count, report_launch));

SCHEMA(timeline_part, FIELD("number", timeline_part, number),
       FIELD("is_last", timeline_part, is_last),
       LIST("tracks", timeline_part, tracks, track_count, timeline_track),
       FIELD("job", timeline_part, job), FIELD("tenant", timeline_part, tenant),
       FIELD("asked_ns", timeline_part, asked_ns),
       FIELD("max_launches", timeline_part, max_launches),
       FIELD("omitted_tracks", timeline_part, omitted_tracks),
       FIELD("is_unsteady", timeline_part, is_unsteady), HEALTH_FIELDS(timeline_part));
