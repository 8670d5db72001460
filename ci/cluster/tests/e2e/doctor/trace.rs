//! Which of a program's system calls change something.

/// Follows every call that takes a path, a descriptor or a socket. The output's file comes next.
pub(super) const STRACE: [&str; 6] = [
    "strace",
    "-fqqy",
    "--seccomp-bpf",
    "--signal=none",
    "--trace=%file,%desc,%network,sync",
    "-o",
];

/// A call that is not known to be harmless counts as a write.
const HARMLESS: &str = "access close connect epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 \
    execve faccessat faccessat2 fcntl flock fstat fstatfs getcwd getdents64 getpeername getsockname \
    getsockopt getxattr lseek mmap newfstatat pipe2 poll ppoll pread64 read readlink readlinkat recvfrom \
    recvmsg sendmsg sendto setsockopt shutdown socket socketpair statfs statx";

pub(super) fn writes(trace: &str) -> Vec<String> {
    trace.lines().filter(|line| is_write(line)).map(Into::into).collect()
}

fn is_write(line: &str) -> bool {
    let call = line.split_once(' ').unwrap().1.trim_start();
    // The second half of a call that another thread interrupted, or a thread's end.
    if call.starts_with("<...") || call.starts_with("???") {
        return false;
    }
    let (name, arguments) = call.split_once('(').unwrap();
    let has = |words: &[&str]| words.iter().any(|word| arguments.contains(word));
    match name {
        "open" | "openat" | "openat2" => has(&["O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"]),
        // Pipes, sockets and event counters have no path.
        "write" | "writev" => arguments.split(',').next().unwrap().contains("</"),
        "ioctl" => !has(&["FIONBIO", "TCGETS", "LOOP_GET_STATUS"]),
        _ => !HARMLESS.split_whitespace().any(|it| it == name),
    }
}
