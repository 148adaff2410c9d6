/* Each job's slowdown under each policy. */
#include "common/base/units.h"
#include "sim/report/sections.h"
#include "sim/scenario/job.h"

#include <math.h>

/* So many rows are in view; the rest, up to the second bound, are a click away. */
#define OPEN_ROWS 10
#define MAX_ROWS 1000
#define NAME_CHARACTERS 32

/* The chart of all jobs, in its own units. */
#define BAND_WIDTH 120
#define BAR_HEIGHT 110

/* The upper ends of the bands into which that chart sorts slowdowns. */
static const double band_ends[] = {1.01, 1.05, 1.1, 1.2, 1.35, 1.5, 2, INFINITY};
#define BANDS (sizeof band_ends / sizeof *band_ends)

static size_t count_sides(const struct page *page)
{
    return findings_have_subject(&page->findings) ? SIDES : 1;
}

static const char *side_style(size_t side)
{
    return side == BEFORE ? "before" : "after";
}

static double side_slowdown(const struct page *page, size_t side, size_t job)
{
    return findings_slowdown(&page->findings, side_policy(&page->findings, (enum side)side), job);
}

static void write_band_label(FILE *stream, size_t band)
{
    fprintf(stream, "<text class=middle x=%zu y=%d>", band * BAND_WIDTH + BAND_WIDTH / 2,
            BAR_HEIGHT + 38);
    if (band == 0)
        fprintf(stream, "under %g×", band_ends[0]);
    else if (band == BANDS - 1)
        fprintf(stream, "%g× or more", band_ends[band - 1]);
    else
        fprintf(stream, "%g–%g×", band_ends[band - 1], band_ends[band]);
    fputs("</text>\n", stream);
}

static void write_bands(const struct page *page)
{
    const size_t bar_width = BAND_WIDTH / 3;
    size_t counts[SIDES][BANDS] = {0};
    size_t most = 1;

    for (size_t side = 0; side < count_sides(page); side++) {
        for (size_t job = 0; job < page->study->scenario->job_count; job++) {
            size_t band = 0;

            while (band < BANDS && !(side_slowdown(page, side, job) < band_ends[band]))
                band++;
            if (band < BANDS && ++counts[side][band] > most)
                most = counts[side][band];
        }
    }
    fprintf(page->stream,
            "<h3>Number of jobs, by slowdown</h3><svg viewBox='0 0 %zu %d' role=img "
            "aria-label='Number of jobs, by slowdown'><path class=rule d='M0 %dH%zu'/>\n",
            BANDS * BAND_WIDTH, BAR_HEIGHT + 46, BAR_HEIGHT + 20, BANDS * BAND_WIDTH);
    for (size_t band = 0; band < BANDS; band++) {
        for (size_t side = 0; side < count_sides(page); side++) {
            const double height = BAR_HEIGHT * (double)counts[side][band] / (double)most;
            const size_t x = band * BAND_WIDTH + bar_width / 2 + side * bar_width;

            fprintf(page->stream,
                    "<path class=%s d='M%zu %dv%.1fh%zuV%dz'/>"
                    "<text class=middle x=%zu y=%.1f>%zu</text>",
                    side_style(side), x + 1, BAR_HEIGHT + 20, -height, bar_width - 2,
                    BAR_HEIGHT + 20, x + bar_width / 2, BAR_HEIGHT + 15 - height,
                    counts[side][band]);
        }
        write_band_label(page->stream, band);
    }
    fputs("</svg>\n<h3>The jobs that lose the most GPU time</h3>\n", page->stream);
}

static const struct estimate *measured_gain(const struct page *page, size_t job)
{
    return &page->findings.folded.runs[page->findings.subject].jobs[job].measured_gain;
}

static bool has_measured_gains(const struct page *page)
{
    for (size_t job = 0; job < page->study->scenario->job_count; job++) {
        if (measured_gain(page, job)->count > 0)
            return true;
    }
    return false;
}

static void write_row(const struct page *page, size_t job, double full_scale, bool has_gains)
{
    const struct findings *findings = &page->findings;
    const double alone_s = estimate_mean(&findings->folded.runs[0].jobs[job].solo_iteration_s);
    const double before = side_slowdown(page, BEFORE, job);

    fprintf(page->stream, "<tr><th title='%s'><bdi>%s</bdi><td>%u<td>%s<td class=bars>",
            html_escape(page_job_name(page, job)).text,
            html_shorten(page_job_name(page, job), NAME_CHARACTERS).text,
            job_rank_count(&page->study->scenario->jobs[job]),
            isnan(alone_s) ? "–" : units_time(alone_s).text);
    for (size_t side = 0; side < count_sides(page); side++)
        fprintf(page->stream, "<i class=%s style='width:%.1f%%'></i>", side_style(side),
                100 * fmax(0, side_slowdown(page, side, job) - 1) / full_scale);
    for (size_t policy = 0; policy < findings->folded.count; policy++) {
        const double slowdown = findings_slowdown(findings, policy, job);

        if (isnan(slowdown))
            fputs("<td>–", page->stream);
        else if (slowdown / before > 1 + FOLD_NEGLIGIBLE)
            fprintf(page->stream, "<td class=pays>▲ %.2f×", slowdown);
        else
            fprintf(page->stream, "<td>%.2f×", slowdown);
    }
    if (measured_gain(page, job)->count > 0)
        fprintf(page->stream, "<td>%+.1f%%", 100 * measured_gain(page, job)->mean);
    else if (has_gains)
        fputs("<td>–", page->stream);
    fputc('\n', page->stream);
}

static void write_table(const struct page *page, size_t first, size_t end)
{
    const struct findings *findings = &page->findings;
    const bool has_gains = has_measured_gains(page);
    double full_scale = 10 * FOLD_NEGLIGIBLE;

    for (size_t i = first; i < end; i++) {
        for (size_t side = 0; side < SIDES; side++)
            full_scale = fmax(full_scale, side_slowdown(page, side, findings->losses[i].job) - 1);
    }
    fputs("<div class=wide><table><thead><tr><th>Job<td>GPUs<td>Iteration alone"
          "<td class=bars>Time added",
          page->stream);
    for (size_t policy = 0; policy < findings->folded.count; policy++)
        fprintf(page->stream, "<td>%s", findings_policy(findings, policy));
    fputs(has_gains ? "<td>Measured gain<tbody>\n" : "<tbody>\n", page->stream);
    for (size_t i = first; i < end; i++)
        write_row(page, findings->losses[i].job, full_scale, has_gains);
    fputs("</table></div>\n", page->stream);
}

void page_write_slowdowns(const struct page *page)
{
    const size_t count = page->study->scenario->job_count;
    const size_t listed = count < MAX_ROWS ? count : MAX_ROWS;

    fputs("<section id=jobs><h2>Each job's slowdown</h2>\n<p>Its iteration time over its time with "
          "the network to itself. ▲ marks a job that is slower than without coordination.",
          page->stream);
    if (has_measured_gains(page))
        fputs(" The measured gain is what <code>tactus status</code> would show at the end: the "
              "time that the job saves, against short spells without orders.",
              page->stream);
    fputs("</p>\n<p class=key>", page->stream);
    for (size_t side = 0; side < count_sides(page); side++)
        fprintf(page->stream, "<span><i class=%s></i>%s</span>", side_style(side),
                findings_policy(&page->findings, side_policy(&page->findings, (enum side)side)));
    fputs("</p>\n", page->stream);
    if (count > OPEN_ROWS)
        write_bands(page);
    write_table(page, 0, count < OPEN_ROWS ? count : OPEN_ROWS);
    if (count > OPEN_ROWS) {
        fprintf(page->stream, "<details><summary>%zu more job%s</summary>\n", listed - OPEN_ROWS,
                html_plural(listed - OPEN_ROWS));
        write_table(page, OPEN_ROWS, listed);
        fputs("</details>\n", page->stream);
    }
    if (count > listed)
        fprintf(page->stream, "<p>Not listed: %zu more. <code>--csv</code> gives them all.</p>\n",
                count - listed);
    fputs("</section>\n", page->stream);
}
