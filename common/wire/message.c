#include "common/wire/message.h"

#include "common/base/collective.h"
#include "common/base/name.h"

SCHEMA(ctl_setting, FIELD(ctl_setting, job), FIELD(ctl_setting, mode),
       FIELD(ctl_setting, started_mode), FIELD(ctl_setting, mode_stamp_ns),
       FIELD(ctl_setting, limit_bps), FIELD(ctl_setting, limit_stamp_ns), FIELD(ctl_setting, seal),
       FIELD(ctl_setting, tenant));

SCHEMA(setting_list, LIST(setting_list, settings, setting_count, ctl_setting));

SCHEMA(member_lesson, FIELD(member_lesson, member), FIELD(member_lesson, busy_s),
       FIELD(member_lesson, idle_s), FIELD(member_lesson, work_s), FIELD(member_lesson, debt_s));

SCHEMA(report_nic, FIELD(report_nic, name), FIELD(report_nic, is_rdma));

SCHEMA(report_rank, FIELD(report_rank, rank), FIELD(report_rank, receive_nics));

SCHEMA(report_member, FIELD(report_member, member), FIELD(report_member, job),
       FIELD(report_member, tenant), FIELD(report_member, communicator), FIELD(report_member, size),
       FIELD(report_member, nic_bps), FIELD(report_member, goodput),
       LIST(report_member, ranks, rank_count, report_rank),
       LIST(report_member, nics, nic_count, report_nic));

SCHEMA(report_send, FIELD(report_send, peer), FIELD(report_send, channel), FIELD(report_send, nic),
       FIELD(report_send, is_nic_unknown), FIELD(report_send, share));

SCHEMA(report_pattern, FIELD(report_pattern, member), FIELD(report_pattern, kind),
       LIST(report_pattern, sends, send_count, report_send), FIELD(report_pattern, bypass));

SCHEMA(report_event, FIELD(report_event, member), FIELD(report_event, state),
       FIELD(report_event, kind), FIELD(report_event, id), FIELD(report_event, bytes),
       FIELD(report_event, progress), FIELD(report_event, age_ns));

SCHEMA(report_transfer, FIELD(report_transfer, member), FIELD(report_transfer, peer),
       FIELD(report_transfer, is_write), FIELD(report_transfer, is_stalled),
       FIELD(report_transfer, size_bytes), FIELD(report_transfer, has_deadline),
       FIELD(report_transfer, left_ns));

SCHEMA(report_tally, FIELD(report_tally, member), FIELD(report_tally, collectives),
       FIELD(report_tally, collective_bytes), FIELD(report_tally, sent_bytes),
       FIELD(report_tally, held_ns), FIELD(report_tally, unpaced_chunks),
       FIELD(report_tally, left));

SCHEMA(report_sample, FIELD(report_sample, nic), FIELD(report_sample, interval_ns),
       FIELD(report_sample, age_ns), FIELD(report_sample, speed_bps), FIELD(report_sample, state),
       FIELD(report_sample, known), FIELD(report_sample, sent_bytes),
       FIELD(report_sample, received_bytes), FIELD(report_sample, waits),
       FIELD(report_sample, pauses), FIELD(report_sample, cnps), FIELD(report_sample, marks));

SCHEMA(report, FIELD(report, session), FIELD(report, serial), FIELD(report, whole),
       FIELD(report, is_released), FIELD(report, wants_answer), FIELD(report, host),
       FIELD(report, stamp_ns), FIELD(report, garbage), FIELD(report, dropped_events),
       LIST(report, members, member_count, report_member),
       LIST(report, patterns, pattern_count, report_pattern),
       LIST(report, events, event_count, report_event),
       LIST(report, tallies, tally_count, report_tally), FIELD(report, heartbeat_ns),
       FIELD(report, nics), LIST(report, samples, sample_count, report_sample),
       LIST(report, settings, setting_count, ctl_setting),
       LIST(report, lessons, lesson_count, member_lesson),
       LIST(report, transfers, transfer_count, report_transfer),
       LIST(report, listed_nics, listed_nic_count, report_nic), FIELD(report, are_nics_given),
       FIELD(report, own_tenant), FIELD(report, is_visit), FIELD(report, settings_digest));

SCHEMA(member_order, FIELD(member_order, member), FIELD(member_order, voice),
       FIELD(member_order, collective), FIELD(member_order, rate_bps),
       FIELD(member_order, standing_bps));

SCHEMA(job_limit, FIELD(job_limit, job), FIELD(job_limit, rate_bps), FIELD(job_limit, tenant));

SCHEMA(orders, FIELD(orders, session), FIELD(orders, stamp_ns), FIELD(orders, serial),
       FIELD(orders, wants_whole), FIELD(orders, bytes_in_flight),
       LIST(orders, orders, order_count, member_order),
       LIST(orders, limits, limit_count, job_limit), FIELD(orders, wants_sample),
       FIELD(orders, has_settings), LIST(orders, settings, setting_count, ctl_setting),
       LIST(orders, lessons, lesson_count, member_lesson), FIELD(orders, settings_digest));

SCHEMA(request, FIELD(request, command), FIELD(request, job), FIELD(request, rate_bps),
       FIELD(request, mode), FIELD(request, has_max_age), FIELD(request, max_age_ns),
       FIELD(request, continues), FIELD(request, duration_ns), FIELD(request, tenant),
       FIELD(request, at_unix_ns), FIELD(request, ago_ns));

SCHEMA(verdict, FIELD(verdict, refused), FIELD(verdict, text), FIELD(verdict, is_too_soon));

SCHEMA(status_loss, FIELD(status_loss, cause), FIELD(status_loss, lost_s));

SCHEMA(status_job, FIELD(status_job, name), FIELD(status_job, tenant), FIELD(status_job, mode),
       FIELD(status_job, ended), FIELD(status_job, hosts), FIELD(status_job, collectives),
       FIELD(status_job, collective_bytes), FIELD(status_job, sent_bytes),
       FIELD(status_job, unpaced_chunks), FIELD(status_job, held_s), FIELD(status_job, limit_bps),
       FIELD(status_job, orders), FIELD(status_job, left_alone_because),
       FIELD(status_job, slowdown), FIELD(status_job, cause), FIELD(status_job, solo_s),
       LIST(status_job, losses, loss_count, status_loss));

SCHEMA(status_link, FIELD(status_link, name), FIELD(status_link, capacity_bps),
       FIELD(status_link, has_load), FIELD(status_link, load_bps), FIELD(status_link, age_s),
       FIELD(status_link, source), FIELD(status_link, state), FIELD(status_link, has_signs),
       FIELD(status_link, congested), FIELD(status_link, is_estimated),
       FIELD(status_link, has_outside), FIELD(status_link, outside_bps),
       FIELD(status_link, nominal_bps));

SCHEMA(status_remark, FIELD(status_remark, text));

SCHEMA(status_agent, FIELD(status_agent, host), FIELD(status_agent, tenant),
       FIELD(status_agent, jobs), FIELD(status_agent, silent_s), FIELD(status_agent, is_released),
       FIELD(status_agent, is_in_fabric));

SCHEMA(status_tenant, FIELD(status_tenant, name), FIELD(status_tenant, weight),
       FIELD(status_tenant, running_jobs), FIELD(status_tenant, ended_jobs));

SCHEMA(status_setting, FIELD(status_setting, job), FIELD(status_setting, tenant),
       FIELD(status_setting, mode), FIELD(status_setting, limit_bps));

SCHEMA(status, FIELD(status, policy), FIELD(status, mode), FIELD(status, agents),
       FIELD(status, malformed_messages), FIELD(status, dropped_messages),
       FIELD(status, page_garbage), FIELD(status, dropped_events), FIELD(status, dropped_records),
       LIST(status, jobs, job_count, status_job), LIST(status, links, link_count, status_link),
       FIELD(status, agents_asked), FIELD(status, agents_silent),
       LIST(status, telemetry_faults, telemetry_fault_count, status_remark),
       LIST(status, listed_agents, listed_agent_count, status_agent),
       LIST(status, tenants, tenant_count, status_tenant),
       LIST(status, waiting_settings, waiting_setting_count, status_setting),
       FIELD(status, only_tenant));

SCHEMA(explanation_link, FIELD(explanation_link, name));

SCHEMA(explanation_cause, FIELD(explanation_cause, cause), FIELD(explanation_cause, lost_s),
       FIELD(explanation_cause, job), FIELD(explanation_cause, tenant),
       FIELD(explanation_cause, host), LIST(explanation_cause, links, link_count, explanation_link),
       FIELD(explanation_cause, more_links), FIELD(explanation_cause, is_guess),
       FIELD(explanation_cause, rate_bps), FIELD(explanation_cause, nominal_bps));

SCHEMA(explanation, FIELD(explanation, job), FIELD(explanation, tenant),
       FIELD(explanation, from_unix_ns), FIELD(explanation, to_unix_ns),
       FIELD(explanation, collectives), FIELD(explanation, solo_s),
       LIST(explanation, causes, cause_count, explanation_cause));

static const struct variant variants[] = {
    [MESSAGE_REPORT] = {"report", &report_schema},
    [MESSAGE_ORDERS] = {"orders", &orders_schema},
    [MESSAGE_REQUEST] = {"request", &request_schema},
    [MESSAGE_VERDICT] = {"verdict", &verdict_schema},
    [MESSAGE_STATUS] = {"status", &status_schema},
    [MESSAGE_EXPLANATION] = {"explanation", &explanation_schema},
};

static const struct family messages = {MESSAGE_VERSION, variants, COUNT_OF(variants)};

static const struct variant saved_variant = {"settings", &setting_list_schema};
static const struct family saved_settings = {SETTING_LIST_VERSION, &saved_variant, 1};

void report_merge_tally(struct report_tally *tally, const struct report_tally *other)
{
    if (other->collectives > tally->collectives)
        tally->collectives = other->collectives;
    if (other->collective_bytes > tally->collective_bytes)
        tally->collective_bytes = other->collective_bytes;
    if (other->held_ns > tally->held_ns)
        tally->held_ns = other->held_ns;
    tally->sent_bytes += other->sent_bytes;
    tally->unpaced_chunks += other->unpaced_chunks;
}

static bool nics_are_sound(const struct report_nic *nics, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!name_is_valid(nics[i].name))
            return false;
    }
    return count <= MESSAGE_MOST_NICS;
}

static bool member_is_sound(const struct report_member *member)
{
    for (size_t i = 0; i < member->rank_count; i++) {
        if (member->ranks[i].rank >= member->size)
            return false;
    }
    return member->size <= MESSAGE_MOST_RANKS && name_is_valid(member->job) &&
           name_is_valid(member->tenant) && member->goodput >= 0.5 && member->goodput <= 1 &&
           nics_are_sound(member->nics, member->nic_count);
}

static bool pattern_is_sound(const struct report_pattern *pattern)
{
    for (size_t i = 0; i < pattern->send_count; i++) {
        if (pattern->sends[i].nic >= MESSAGE_MOST_NICS ||
            pattern->sends[i].share > MESSAGE_MOST_SHARE)
            return false;
    }
    return pattern->kind < COLLECTIVE_KINDS && pattern->bypass < COLLECTIVE_BYPASSES;
}

static bool event_is_sound(const struct report_event *event)
{
    return event->state < REPORT_STATES && event->kind < COLLECTIVE_KINDS && event->bytes > 0 &&
           event->bytes <= MESSAGE_MOST_BYTES && event->progress <= 1;
}

static bool check_settings(const struct ctl_setting *settings, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct ctl_setting *setting = &settings[i];

        if (setting->mode >= MODES || (*setting->job && !name_is_valid(setting->job)) ||
            (*setting->tenant && (!*setting->job || !name_is_valid(setting->tenant))))
            return error_set(error, "it holds a setting that cannot be");
    }
    return true;
}

static bool check_report(const struct report *report, struct error *error)
{
    if (!name_is_valid(report->host))
        return error_set(error, "it names no valid host");
    if (!nics_are_sound(report->listed_nics, report->listed_nic_count))
        return error_set(error, "%s lists NICs that cannot be", report->host);
    for (size_t i = 0; i < report->member_count; i++) {
        if (!member_is_sound(&report->members[i]))
            return error_set(error, "%s describes a member that cannot be", report->host);
    }
    for (size_t i = 0; i < report->pattern_count; i++) {
        if (!pattern_is_sound(&report->patterns[i]))
            return error_set(error, "%s describes a pattern that cannot be", report->host);
    }
    for (size_t i = 0; i < report->event_count; i++) {
        if (!event_is_sound(&report->events[i]))
            return error_set(error, "%s describes an event that cannot be", report->host);
    }
    for (size_t i = 0; i < report->transfer_count; i++) {
        if (!name_is_valid(report->transfers[i].peer))
            return error_set(error, "%s describes a transfer without a valid peer", report->host);
    }
    return check_settings(report->settings, report->setting_count, error);
}

bool message_encode(const struct message *message, msgpack_sbuffer *buffer)
{
    msgpack_sbuffer_clear(buffer);
    return codec_encode(&messages, message->type, &message->as, buffer);
}

enum codec_result message_decode(const void *bytes, size_t length, msgpack_zone *zone,
                                 struct message *message, struct error *error)
{
    size_t variant;

    msgpack_zone_clear(zone);

    const enum codec_result result =
        codec_decode(&messages, bytes, length, zone, &variant, &message->as, error);

    if (result != CODEC_DECODED)
        return result;
    message->type = (enum message_type)variant;
    if (message->type == MESSAGE_REPORT && !check_report(&message->as.report, error))
        return CODEC_MALFORMED;
    return CODEC_DECODED;
}

bool setting_list_encode(const struct setting_list *list, msgpack_sbuffer *buffer)
{
    return codec_encode(&saved_settings, 0, list, buffer);
}

bool setting_list_decode(const void *bytes, size_t length, msgpack_zone *zone,
                         struct setting_list *list, struct error *error)
{
    size_t variant;

    return codec_decode(&saved_settings, bytes, length, zone, &variant, list, error) ==
               CODEC_DECODED &&
           check_settings(list->settings, list->setting_count, error);
}
