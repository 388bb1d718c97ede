use crate::cluster::guard_policy::Level;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::{echo, is_dns_label};

pub static RULE: Rule = Rule {
    id: "name-invalid",
    level: Level::Deny,
    page: Page {
        summary: "The cluster's name would give invalid Service or pod names.",
        harm: "The TidbCluster is stored, but its Services or pods can never be created.",
        fires: "A new cluster's name has a dot or starts with a digit, or a new cluster or component would have a \
                StatefulSet name over 52 characters, which leaves no room for the revision label. That allows 47 \
                characters with TiKV or TiDB, and 44 with TiFlash.",
        passes: "A cluster that already runs.",
        route: "Choose a shorter name that starts with a letter.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

/// A label value has 63 characters, and a revision adds a dash and a hash of up to ten.
const LONGEST_SET_NAME: usize = 52;

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(tightest) = edit.added().map(|new| new.component).max_by_key(|component| component.key().len()) else {
        return;
    };
    let (name, room) = (edit.new.name(), LONGEST_SET_NAME - tightest.set_name("").len());
    if name.len() > room {
        let fix = match edit.old {
            None => format!("use a name of at most {room} characters"),
            Some(_) => {
                format!("use a name of at most {room} characters: {}", edit.way_to_rebuild())
            }
        };
        let harm = format!("{tightest}'s pods could not be created under a name longer than {room}");
        report.add("metadata.name", format!("has {} characters", name.len()), harm, fix);
    } else if edit.old.is_none() && !(is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()))
    {
        let fix = "use lower-case letters, digits and dashes, and start with a letter";
        report.add(
            "metadata.name",
            format!("{} is no DNS label", echo(name)),
            "Its Services could not be created",
            fix,
        );
    }
}
