use semver::Version;

use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, Resolved, TidbCluster, config};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::version;

pub static RULE: Rule = Rule {
    id: "binlog-without-pump",
    level: Level::Deny,
    page: Page {
        summary: "TiDB would write a binlog that nothing can take.",
        harm: "With binlog on and no Pump, TiDB fails every write and does not start. TiDB 8.4 and later has no \
               binlog, and exits on the flag.",
        fires: "TiDB has replicas and binlog on, and Pump is absent, suspended or at 0. Binlog is on if \
                `tidb.binlogEnabled` is true, if that is unset and `spec.pump` exists, or if TiDB's file has \
                `binlog.enable = true`. It also fires when one of the first two meets TiDB 8.4 or later. Turning \
                binlog off and stopping Pump in one edit only warns.",
        passes: "Binlog turned off first; TiDB going to 0 in the same edit; a joined cluster with no Pump of its own, \
                 since Pumps are found through PD.",
        route: "Set `tidb.binlogEnabled: false`, wait until TiDB has restarted, and then stop Pump or upgrade.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

const HAS_NO_BINLOG: Version = Version::new(8, 4, 0);

#[derive(Clone, Copy, PartialEq)]
enum Binlog {
    Off,
    Taken,
    WithoutPump,
    Unsupported,
}

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(tidb) = edit.new.component(Component::Tidb).filter(|_| !edit.only_scales) else { return };
    let old = edit.old_component(Component::Tidb);
    let loses_pump = edit.old.is_some_and(has_pump) && !has_pump(edit.new);
    let (was, is) = (old.map_or(Binlog::Off, |old| binlog(edit, old)), binlog(edit, tidb));
    let field = match edit.new.component(Component::Pump) {
        Some(pump) if loses_pump => pump.field("replicas"),
        None if loses_pump => "spec.pump".into(),
        _ if old.is_some_and(|old| old.tag() != tidb.tag()) => tidb.version_field(),
        _ if has_flag(tidb) => tidb.field("binlogEnabled"),
        _ => tidb.field("config"),
    };
    let turn_off = match has_flag(tidb) {
        true => "set spec.tidb.binlogEnabled: false",
        false => "remove binlog.enable from spec.tidb.config",
    };
    match is {
        _ if is == was => {}
        Binlog::WithoutPump => {
            let fix = format!("keep a Pump running, or first {turn_off} and let TiDB restart");
            report.add(field, "leaves binlog on with no Pump", "TiDB would fail every write, and could not start", fix);
        }
        Binlog::Unsupported => {
            let fix = format!("{turn_off}; TiCDC has replaced the binlog");
            report.add(field, "leaves binlog on", "TiDB 8.4 and later has no binlog, and would not start", fix);
        }
        Binlog::Off if was == Binlog::Taken && loses_pump && is_running(tidb) && edit.has_served(Component::Tidb) => {
            let harm = "Pump stops before TiDB has restarted, and writes would fail meanwhile";
            report.add(field, "stops Pump as binlog is turned off", harm, "stop Pump in a second edit").only_warn();
        }
        Binlog::Off | Binlog::Taken => {}
    }
}

fn binlog(edit: &Edit<'_>, tidb: Resolved<'_>) -> Binlog {
    let has_binlog = tidb.version().map(|version| version::release(&version) < HAS_NO_BINLOG);
    let is_in_file = || {
        let settings = edit.settings(tidb.config()).unwrap_or_default();
        config::get_any_case(&settings, "binlog.enable") == Some(&true.into())
    };
    // A release without binlog passes over the section.
    let is_on = is_running(tidb) && (has_flag(tidb) || (has_binlog == Some(true) && is_in_file()));
    match has_binlog {
        _ if !is_on => Binlog::Off,
        Some(false) => Binlog::Unsupported,
        _ if has_pump(tidb.cluster) || tidb.cluster.has_peers() => Binlog::Taken,
        _ => Binlog::WithoutPump,
    }
}

fn has_flag(tidb: Resolved<'_>) -> bool {
    tidb.own.binlog_enabled.unwrap_or(tidb.cluster.spec.pump.is_some())
}

fn has_pump(cluster: &TidbCluster) -> bool {
    cluster.component(Component::Pump).is_some_and(is_running)
}

fn is_running(spec: Resolved<'_>) -> bool {
    spec.replicas() > 0 && !spec.is_suspended()
}
