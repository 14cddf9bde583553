//! An output file appears whole or not at all, and takes over what the old one had.

use std::fs;
use std::io::{ErrorKind, Write};

use gguf_exact::OutFile;

#[test]
fn an_unfinished_file_leaves_the_old_one_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    OutFile::create(&path).unwrap().write_all(b"new").unwrap();
    assert_eq!((fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"old".into(), 1));
    assert_eq!(OutFile::create(folder.path()).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_new_file_replaces_none_that_came_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let [first, second] = [0; 2].map(|_| OutFile::create_new(&path).unwrap());
    first.write_at(2, b"rst").unwrap();
    first.write_at(0, b"fi").unwrap();
    first.finish().unwrap();
    assert_eq!(second.finish().unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(OutFile::create_new(&path).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!((fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"first".into(), 1));
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_the_mode_is_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let write = |text: &str| {
        let mut out = OutFile::create(at("link")).unwrap();
        out.write_all(text.as_bytes()).unwrap();
        out.finish().unwrap();
        assert!(at("link").is_symlink() && fs::read_to_string(at("store/real")).unwrap() == text);
    };
    fs::create_dir(at("store")).unwrap();
    symlink("store/hop", at("link")).unwrap();
    symlink("real", at("store/hop")).unwrap();
    write("through a dangling link");
    fs::set_permissions(at("store/real"), fs::Permissions::from_mode(0o640)).unwrap();
    write("again");
    assert_eq!(at("store/real").metadata().unwrap().permissions().mode() & 0o777, 0o640);

    symlink("circle", at("circle")).unwrap();
    assert!(OutFile::create(at("circle")).is_err());
}
