//! Holds `src/` to the layout that docs/architecture.md describes. Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use syn::visit::{self, Visit};

/// `lib.rs` lists the modules in their order. Those before this one are pure.
const FIRST_IMPURE: &str = "runtime";
/// A path with one of these in it reaches a client, a socket, a file, a clock, a thread or a log.
const IMPURE: &str = "tokio tokio_util futures hyper hyper_util axum rustls tracing Client Api fs net io env process \
    thread Instant SystemTime now println eprintln";

type Name = Vec<String>;

#[derive(Default)]
struct File {
    module: Name,
    children: Vec<String>,
    /// Every path that it imports or spells out, as written.
    paths: Vec<Name>,
    re_exports: Vec<Name>,
    types: Vec<String>,
    matches_components_loosely: bool,
}

static FILES: LazyLock<Vec<File>> = LazyLock::new(|| read(Vec::new()));

/// A module, and all the modules below it.
fn read(module: Name) -> Vec<File> {
    let base = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
    let places = [base.join("lib.rs"), base.join("mod.rs"), base.with_extension("rs")];
    let source = places.iter().find_map(|place| std::fs::read_to_string(place).ok()).unwrap();
    let mut file = File { module, ..File::default() };
    file.visit_file(&syn::parse_file(&source).unwrap());
    let children: Vec<_> = file.children.iter().flat_map(|child| read(joined(&file.module, &[child.into()]))).collect();
    [file].into_iter().chain(children).collect()
}

fn joined(first: &[String], second: &[String]) -> Name {
    [first, second].concat()
}

fn names_in(tree: &syn::UseTree) -> Vec<Name> {
    match tree {
        syn::UseTree::Path(path) => {
            names_in(&path.tree).iter().map(|rest| joined(&[path.ident.to_string()], rest)).collect()
        }
        syn::UseTree::Group(group) => group.items.iter().flat_map(names_in).collect(),
        syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
            vec![vec![ident.to_string()]]
        }
        syn::UseTree::Glob(_) => panic!("a glob hides what is imported"),
    }
}

impl<'ast> Visit<'ast> for File {
    fn visit_item(&mut self, item: &'ast syn::Item) {
        match item {
            syn::Item::Mod(module) if module.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")) => return,
            syn::Item::Mod(module) => self.children.push(module.ident.to_string()),
            syn::Item::Use(import) if matches!(import.vis, syn::Visibility::Inherited) => {
                self.paths.extend(names_in(&import.tree))
            }
            syn::Item::Use(export) => self.re_exports.extend(names_in(&export.tree)),
            syn::Item::Struct(syn::ItemStruct { ident, .. })
            | syn::Item::Enum(syn::ItemEnum { ident, .. })
            | syn::Item::Type(syn::ItemType { ident, .. }) => self.types.push(ident.to_string()),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        let (name, text) = (call.path.segments.last().unwrap().ident.to_string(), call.tokens.to_string());
        self.matches_components_loosely |= name == "matches" && text.contains("Component ::");
        let text = text.replace(" :: ", "::");
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).filter(|word| word.contains("::"));
        self.paths.extend(words.map(|word| word.split("::").map(Into::into).collect()));
        self.paths.extend(name.ends_with("println").then_some(vec![name]));
    }

    fn visit_expr_match(&mut self, node: &'ast syn::ExprMatch) {
        let is_the_table = self.module == ["cluster", "component"];
        let names_a_component = |arm: &syn::Arm| {
            let mut pattern = File::default();
            pattern.visit_pat(&arm.pat);
            pattern.paths.iter().any(|path| path[0] == "Component" || (is_the_table && path[0] == "Self"))
        };
        let is_catch_all = |arm: &syn::Arm| arm.guard.is_none() && !names_a_component(arm);
        self.matches_components_loosely |=
            node.arms.iter().any(names_a_component) && node.arms.iter().any(is_catch_all);
        visit::visit_expr_match(self, node);
    }
}

impl File {
    fn name(&self) -> String {
        self.module.join("::")
    }

    /// From the crate's root, if the path is one of ours.
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let supers = path.iter().take_while(|step| *step == "super").count();
        match path[0].as_str() {
            "crate" => Some(path[1..].to_vec()),
            "self" => Some(joined(&self.module, &path[1..])),
            "super" => Some(joined(&self.module[..self.module.len() - supers], &path[supers..])),
            first => self.children.iter().any(|child| child == first).then(|| joined(&self.module, path)),
        }
    }

    /// The modules that define what it uses.
    fn imports(&self) -> BTreeSet<&'static Name> {
        self.paths.iter().filter_map(|path| self.absolute(path)).map(|path| &home_of(&path).module).collect()
    }
}

fn home_of(path: &[String]) -> &'static File {
    let file = FILES.iter().filter(|file| path.starts_with(&file.module)).max_by_key(|file| file.module.len()).unwrap();
    let export = file.re_exports.iter().find(|export| export.last() == path.get(file.module.len()));
    export.and_then(|export| file.absolute(export)).map_or(file, |path| home_of(&path))
}

fn place(module: &[String]) -> Option<usize> {
    FILES[0].children.iter().position(|child| Some(child) == module.first())
}

fn assert_none(offences: impl Iterator<Item = String>) {
    assert!(FILES.len() > 100, "the sources were not found");
    assert_eq!(offences.collect::<Vec<_>>(), [""; 0]);
}

fn imports_where(is_wrong: fn(&Name, &Name) -> bool) -> impl Iterator<Item = String> {
    FILES.iter().flat_map(move |file| {
        let wrong = file.imports().into_iter().filter(move |imported| is_wrong(&file.module, imported));
        wrong.map(|imported| format!("{} imports {}", file.name(), imported.join("::")))
    })
}

#[test]
fn a_module_imports_only_those_above_it() {
    assert_none(imports_where(|importer, imported| place(imported) > place(importer)));
}

#[test]
fn no_step_of_the_planner_imports_another() {
    assert_none(imports_where(|importer, imported| {
        let is_step = |module: &Name| module.len() > 2 && module[..2] == ["planner", "steps"];
        is_step(importer) && is_step(imported) && importer != imported
    }));
}

/// Among the children of any one module. A module and what is below it count as one.
#[test]
fn there_is_no_circle() {
    let mut edges = BTreeSet::new();
    for file in FILES.iter() {
        for imported in file.imports() {
            let fork = file.module.iter().zip(imported).position(|(one, other)| one != other);
            edges.extend(fork.map(|fork| (&file.module[..=fork], &imported[..=fork])));
        }
    }
    // An edge to a module that imports nothing, or from one that nothing imports, is on no circle.
    while let Some(&loose) = edges
        .iter()
        .find(|(from, to)| edges.iter().all(|(other, _)| other != to) || edges.iter().all(|(_, other)| other != from))
    {
        edges.remove(&loose);
    }
    assert_none(edges.iter().map(|(from, to)| format!("{} imports {}", from.join("::"), to.join("::"))));
}

#[test]
fn the_pure_modules_do_no_io() {
    let pure = FILES.iter().filter(|file| place(&file.module) < place(&[FIRST_IMPURE.into()]));
    assert_none(pure.flat_map(|file| {
        let is_impure = |path: &&Name| path.iter().any(|step| IMPURE.split_whitespace().any(|word| word == step));
        file.paths.iter().filter(is_impure).map(|path| format!("{} uses {}", file.name(), path.join("::")))
    }));
}

/// A module may only gather what its own files define.
#[test]
fn nothing_is_re_exported_from_elsewhere() {
    assert_none(FILES.iter().flat_map(|file| {
        let is_own = |export: &&Name| file.absolute(export).is_some_and(|path| path.starts_with(&file.module));
        file.re_exports.iter().filter(move |export| !is_own(export)).map(|export| export.join("::"))
    }));
}

#[test]
fn no_two_types_share_a_name() {
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    FILES.iter().for_each(|file| file.types.iter().for_each(|name| homes.entry(name).or_default().push(file.name())));
    assert_none(homes.iter().filter(|(_, homes)| homes.len() > 1).map(|(name, homes)| format!("{name} in {homes:?}")));
}

#[test]
fn no_match_on_a_component_has_a_wildcard_arm() {
    assert_none(FILES.iter().filter(|file| file.matches_components_loosely).map(File::name));
}
