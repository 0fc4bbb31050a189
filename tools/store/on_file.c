// SPDX-License-Identifier: GPL-2.0
#include "store/on_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/interrupt.h"
#include "base/log.h"

/* How often the deadlines are looked at while the program runs. */
#define POLL_MS 100

struct on_file {
	const char *program;
	struct on_file_limits limits;
	pthread_t thread;
	_Atomic uint64_t failures;
	/* When to give up on all that is left; 0 while the capture goes on. */
	_Atomic uint64_t end_ns;

	/* The rest is under the lock, which is never held across I/O. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	ARRAY(char *) paths;
	/* Files that were skipped since the last message about that. */
	unsigned int passed_over;
};

static void fail(struct on_file *on_file, const char *path, const char *how)
{
	on_file->failures++;
	log_message("--on-file: %s %s for %s", on_file->program, how, path);
}

static bool is_over(const struct on_file *on_file)
{
	uint64_t end_ns = on_file->end_ns;

	return end_ns && (clock_now() >= end_ns || interrupted());
}

/* Gives the pid, or a negative errno. Our standard output may hold a report. */
static pid_t spawn(const char *program, const char *path)
{
	char *const argv[] = { (char *)program, (char *)path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;
	int error;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ?:
			posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) ?:
			posix_spawnp(&pid, program, &actions, &attributes, argv,
				     environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error ? -error : pid;
}

/* Gives whether it ended in time. Without a pidfd, poll() only sleeps. */
static bool await(const struct on_file *on_file, pid_t pid,
		  uint64_t deadline_ns, int *status)
{
	__cleanup(closep) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd exit = { .fd = fd, .events = POLLIN };

	while (!waitpid(pid, status, WNOHANG)) {
		if (clock_now() >= deadline_ns || is_over(on_file))
			return false;
		poll(&exit, 1, POLL_MS);
	}
	return true;
}

static void run_program(struct on_file *on_file, const char *path)
{
	uint64_t start_ns = clock_now();
	pid_t pid = spawn(on_file->program, path);
	char how[128];
	int status = 0;

	if (pid < 0) {
		snprintf(how, sizeof(how), "could not be run (%s)",
			 strerror(-pid));
	} else if (!await(on_file, pid, start_ns + on_file->limits.run_ns,
			  &status)) {
		kill(-pid, SIGKILL);
		snprintf(how, sizeof(how), "was killed after %s",
			 duration_format(clock_now() - start_ns).text);
		fail(on_file, path, how);
		/*
		 * Wait for a program that is stuck in the kernel, so that no second
		 * one starts beside it.
		 */
		await(on_file, pid, UINT64_MAX, &status);
		return;
	} else if (WIFSIGNALED(status)) {
		snprintf(how, sizeof(how), "died of signal %d",
			 WTERMSIG(status));
	} else {
		snprintf(how, sizeof(how), "gave status %d",
			 WEXITSTATUS(status));
	}
	if (pid < 0 || status)
		fail(on_file, path, how);
}

static char *pop(struct on_file *on_file)
{
	char **paths = on_file->paths.items, *first = paths[0];

	memmove(paths, paths + 1, --on_file->paths.count * sizeof(*paths));
	return first;
}

/* NULL when there will be no more. */
static char *next_path(struct on_file *on_file)
{
	unsigned int passed_over;
	char *path;

	pthread_mutex_lock(&on_file->lock);
	while (!on_file->paths.count && !on_file->end_ns)
		pthread_cond_wait(&on_file->changed, &on_file->lock);
	path = on_file->paths.count ? pop(on_file) : NULL;
	passed_over = on_file->passed_over;
	on_file->passed_over = 0;
	pthread_mutex_unlock(&on_file->lock);
	if (passed_over)
		log_message(
			"--on-file: %s is too slow, and was not run for %u of the files before %s",
			on_file->program, passed_over, path ?: "the end");
	return path;
}

static void *work(void *argument)
{
	struct on_file *on_file = argument;
	char *path;

	/*
	 * The service's capabilities are only for the capture. This call affects only
	 * this thread.
	 */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	while ((path = next_path(on_file))) {
		if (is_over(on_file))
			fail(on_file, path, "was not run");
		else
			run_program(on_file, path);
		free(path);
	}
	return NULL;
}

void on_file_add(struct on_file *on_file, const char *path)
{
	char *copy;

	/* Keep the program from taking a path that starts with "-" for an option. */
	if (asprintf(&copy, "%s%s", *path == '-' ? "./" : "", path) < 0)
		copy = NULL;
	pthread_mutex_lock(&on_file->lock);
	if (!copy || on_file->paths.count == on_file->limits.backlog) {
		on_file->passed_over++;
		on_file->failures++;
		free(copy ? pop(on_file) : NULL);
	}
	if (copy)
		on_file->paths.items[on_file->paths.count++] = copy;
	pthread_cond_signal(&on_file->changed);
	pthread_mutex_unlock(&on_file->lock);
}

uint64_t on_file_failures(const struct on_file *on_file)
{
	return on_file->failures;
}

static bool is_executable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) &&
	       !faccessat(AT_FDCWD, path, X_OK, AT_EACCESS);
}

/* Searches for the program as posix_spawnp() does. */
static bool can_be_run(const char *program)
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
	char path[PATH_MAX];

	if (strchr(program, '/'))
		return is_executable(program);
	do {
		int length = (int)strcspn(folders, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", length, folders,
			 length ? "/" : "", program);
		if (is_executable(path))
			return true;
		folders += length;
	} while (*folders++);
	return false;
}

int on_file_create(const char *program, struct on_file_limits limits,
		   struct on_file **created)
{
	__cleanup(freep) struct on_file *on_file = malloc(sizeof(*on_file));
	sigset_t all, old;

	if (!can_be_run(program))
		return log_fail(
			-ENOENT,
			"--on-file: '%s' is not an executable file; no shell is used, so put any arguments in a script",
			program);
	if (!on_file)
		return -ENOMEM;
	*on_file = (struct on_file){ .program = program,
				     .limits = limits,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
	if (array_reserve(&on_file->paths, limits.backlog))
		return -ENOMEM;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errno = pthread_create(&on_file->thread, NULL, work, on_file);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (errno) {
		array_deinit(&on_file->paths);
		return log_errno("cannot start a thread for --on-file");
	}
	*created = take_pointer(on_file);
	return 0;
}

void on_file_destroy(struct on_file *on_file)
{
	/*
	 * Catch interrupts: exiting now would leave the program running, and files
	 * unreported.
	 */
	interrupts_catch();
	pthread_mutex_lock(&on_file->lock);
	on_file->end_ns = clock_now() + on_file->limits.end_ns;
	pthread_cond_signal(&on_file->changed);
	pthread_mutex_unlock(&on_file->lock);
	pthread_join(on_file->thread, NULL);
	array_deinit(&on_file->paths);
	free(on_file);
}
