# Helpers for the tests of report and export.

# shellcheck disable=SC2016,SC2034 # literal text, used by the files that load this one
HOSTILE='=1+1</script><!--<img src=x onerror="window.ran=1">&amp; "q" \ $(x) /* filled in */ é'

# Sets $HOSTILE as the name of each run and of its longest kernel, and adds it as a note.
set_special_names() {
    query_db "update run set name = '$HOSTILE', command = '$HOSTILE';
       insert into note select id, '$HOSTILE' from run;
       update activity set name = '$HOSTILE' where id in
           (select id from (select id, max(time_s) from activity where kind = 'kernel' group by card))"
}

# Creates a run of one second. Each argument is a launch: kernel, start_ns, time_ns, stream.
create_small_run() {
    kernwatt import "$DATA/formats/hpl.txt" >/dev/null
    local IFS=,
    query_db "delete from benchmark_result; update run set time_s = 1;
       update card set gpu = 'GPU-0', device = 'Card', scope = 'board', first_launch = 1, last_launch = $#;
       insert into launch (shape, start_ns, time_ns, stream) values $*;
       insert into activity (id, card, kind, name, launches, time_s, doubt)
           select shape, 1, 'kernel', 'k' || shape, count(*), sum(time_ns) / 1e9, null
           from launch group by shape;
       insert into shape (id, activity, grid, block) select id, id, '2x1x1', '32x1x1' from activity;
       insert into power_sample (card, t_s, time_s, power_w) values (1, 0.25, 0.5, 100), (1, 0.75, 0.5, 300)"
}

require_report() {
    ! grep -q '^#define KW_REPORT_PROBLEM' "$BUILD/config.h" || skip "built without report"
}
