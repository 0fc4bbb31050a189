// SPDX-License-Identifier: GPL-2.0
#include "profile/requests.h"

#include <errno.h>

#include "base/hash.h"

/* A crawler calls a new address every time. Past this many, they are summed as one. */
#define ROWS_MAX 4096
#define REST_ADDRESS "[other addresses]"

/* Its strings are pooled, and it has no padding, so that it can be hashed. */
struct request_key {
	const char *address;
	/* Two containers can each have a Unix socket at the same path. */
	const char *container;
	/* Of an upstream's caller; otherwise NULL. */
	const char *name, *cgroup;
	uint32_t network;
	uint32_t is_upstream;
};

struct request_row {
	UT_hash_handle hh;
	struct request_key key;
	struct endpoint endpoint;
	struct request_sums sums;
	struct request_course course;
	/* The latest, without its endpoint. */
	struct request_gauge gauge;
	uint64_t since_ns;
};

static void row_destroy(struct request_row *row)
{
	request_sums_deinit(&row->sums);
	request_course_deinit(&row->course);
	free(row);
}

static void clear_settled(struct request_profile *requests)
{
	array_for_each(sum, &requests->listeners)
		request_sums_deinit(&sum->sums);
	array_for_each(sum, &requests->upstreams)
		request_sums_deinit(&sum->sums);
	array_deinit(&requests->listeners);
	array_deinit(&requests->upstreams);
}

void request_profile_deinit(struct request_profile *requests)
{
	clear_settled(requests);
	hash_clear(requests->rows, row_destroy);
}

struct thread endpoint_thread(const struct endpoint *endpoint)
{
	return (struct thread){ .pid = endpoint->pid,
				.tid = endpoint->pid,
				.inner_pid = endpoint->inner_pid,
				.inner_tid = endpoint->inner_pid,
				.comm = endpoint->name,
				.command = endpoint->program ?: endpoint->name,
				.cgroup = endpoint->cgroup,
				.container = endpoint->container };
}

bool endpoint_sum_is_active(const struct endpoint_sum *sum)
{
	for (int i = 0; i < TALLY_COUNT; i++)
		if (sum->sums.tallies[i])
			return true;
	return sum->open;
}

static bool keep_text(struct pool *pool, const char **text)
{
	return !*text || (*text = pool_string(pool, *text));
}

static bool keep_endpoint(struct pool *pool, struct endpoint *endpoint)
{
	return keep_text(pool, &endpoint->address) &&
	       keep_text(pool, &endpoint->name) &&
	       keep_text(pool, &endpoint->program) &&
	       keep_text(pool, &endpoint->cgroup) &&
	       keep_text(pool, &endpoint->container) &&
	       keep_text(pool, &endpoint->peer_name);
}

static struct request_key key_of(const struct endpoint *endpoint)
{
	bool calls = endpoint->is_upstream;

	return (struct request_key){
		.address = endpoint->address,
		.container = endpoint->network ? NULL : endpoint->container,
		.name = calls ? endpoint->name : NULL,
		.cgroup = calls ? endpoint->cgroup : NULL,
		.network = endpoint->network,
		.is_upstream = calls,
	};
}

static struct request_row *row_of(struct request_profile *requests,
				  struct pool *pool, struct endpoint endpoint)
{
	struct request_row *row;
	struct request_key key;

	if (!keep_endpoint(pool, &endpoint))
		return NULL;
	key = key_of(&endpoint);
	row = hash_find(requests->rows, key);
	if (!row && HASH_COUNT(requests->rows) >= ROWS_MAX) {
		endpoint = (struct endpoint){ .address = REST_ADDRESS,
					      .is_upstream = key.is_upstream,
					      .name = "" };
		if (!keep_endpoint(pool, &endpoint))
			return NULL;
		key = key_of(&endpoint);
	}
	row = row ?: hash_get(requests->rows, key, key);
	if (!row)
		return NULL;
	if (!endpoint.peer_pid) {
		endpoint.peer_pid = row->endpoint.peer_pid;
		endpoint.peer_name = row->endpoint.peer_name;
	}
	row->endpoint = endpoint;
	return row;
}

static bool is_before_end(const struct request_scope *scope, uint64_t time_ns)
{
	return !scope->filter->until_ns ||
	       time_ns <= scope->start_ns + scope->filter->until_ns;
}

/* With no range, it takes what a cut had to leave to the next interval too. */
static bool is_in_range(const struct request_scope *scope, uint64_t time_ns)
{
	return is_before_end(scope, time_ns) &&
	       (!scope->filter->from_ns ||
		time_ns >= scope->start_ns + scope->filter->from_ns);
}

static void row_add_gauge(struct request_row *row,
			  const struct request_gauge *gauge)
{
	struct request_gauge *own = &row->gauge;

	row->since_ns = own->time_ns ? MIN(row->since_ns, gauge->since_ns) :
				       gauge->since_ns;
	if (gauge->time_ns < own->time_ns)
		return;
	if (gauge->time_ns > own->time_ns)
		*own = (struct request_gauge){ .time_ns = gauge->time_ns };
	own->since_ns = row->since_ns;
	own->open += gauge->open;
	own->unread += gauge->unread;
	own->oldest_ns = MAX(own->oldest_ns, gauge->oldest_ns);
}

static uint64_t slice_middle_ns(const struct request_slice *slice)
{
	return (slice->from_ns + slice->to_ns) / 2;
}

static bool is_wanted(const struct request_scope *scope,
		      const struct item *item)
{
	struct thread thread = endpoint_thread(item_endpoint(item));

	if (!filter_takes_thread(scope->filter, &thread))
		return false;
	if (item->type == ITEM_REQUEST_GAUGE)
		return is_before_end(scope, item->gauge->time_ns);
	return is_in_range(scope, slice_middle_ns(item->slice));
}

static int row_add_slice(struct request_row *row,
			 const struct request_scope *scope,
			 const struct request_slice *slice)
{
	uint64_t at_ns = slice_middle_ns(slice);

	if (scope->keeps_course && !row->key.is_upstream &&
	    request_course_add(&row->course,
			       at_ns - MIN(at_ns, scope->start_ns),
			       &slice->sums))
		return -ENOMEM;
	return request_sums_merge(&row->sums, &slice->sums);
}

int request_profile_take(struct request_profile *requests,
			 const struct request_scope *scope,
			 const struct item *item)
{
	struct request_row *row;

	if (!is_wanted(scope, item))
		return 0;
	row = row_of(requests, scope->pool, *item_endpoint(item));
	if (!row)
		return -ENOMEM;
	if (item->type == ITEM_REQUEST_SLICE)
		return row_add_slice(row, scope, item->slice);
	row_add_gauge(row, item->gauge);
	return 0;
}

int request_profile_copy(struct request_profile *to,
			 const struct request_scope *scope,
			 const struct request_profile *from)
{
	for (const struct request_row *old = from->rows; old;
	     old = old->hh.next) {
		struct request_row *row =
			row_of(to, scope->pool, old->endpoint);

		if (!row || request_sums_merge(&row->sums, &old->sums))
			return -ENOMEM;
		row_add_gauge(row, &old->gauge);
	}
	return 0;
}

static int compare_addresses(const struct request_row *a,
			     const struct request_row *b)
{
	return compare_numbers(a->key.is_upstream, b->key.is_upstream) ?:
		       strcmp(a->key.address, b->key.address)	       ?:
		       compare_numbers(a->key.network, b->key.network) ?:
		       strcmp(a->key.container ?: "", b->key.container ?: "");
}

static int compare_by_time(const void *first, const void *second)
{
	const struct endpoint_sum *a = first, *b = second;

	return compare_numbers(b->sums.tallies[TALLY_TIME_NS] + b->oldest_ns, a->sums.tallies[TALLY_TIME_NS] + a->oldest_ns) ?:
		       compare_numbers(request_sums_total(&b->sums), request_sums_total(&a->sums)) ?:
		       strcmp(a->endpoint.address, b->endpoint.address);
}

static bool is_same_program(const struct endpoint *a, const struct endpoint *b)
{
	return a->name == b->name && a->cgroup == b->cgroup;
}

/* As when one python3 calls another. Its name then does not tell its services apart. */
static bool calls_own_name(const struct request_profile *requests,
			   const struct endpoint *caller)
{
	for (const struct request_row *row = requests->rows; row;
	     row = row->hh.next)
		if (row->key.is_upstream &&
		    is_same_program(&row->endpoint, caller) &&
		    row->endpoint.peer_name == caller->name)
			return true;
	return false;
}

/* The requests of the program that made these calls. */
static uint64_t count_callers_requests(const struct request_profile *requests,
				       const struct endpoint *caller)
{
	uint64_t count = 0, own = 0;

	array_for_each(sum, &requests->listeners) {
		uint64_t answered = sum->sums.tallies[TALLY_ANSWERED];

		if (!is_same_program(&sum->endpoint, caller) ||
		    request_sums_withheld(&sum->sums))
			continue;
		count += answered;
		own += sum->endpoint.pid == caller->pid ? answered : 0;
	}
	return own != count && calls_own_name(requests, caller) ? own : count;
}

static int sum_add_row(struct endpoint_sum *sum,
		       const struct request_profile *requests,
		       const struct request_row *row, uint64_t from_ns,
		       uint64_t until_ns)
{
	uint64_t served =
		row->key.is_upstream ?
			count_callers_requests(requests, &row->endpoint) :
			0;

	if (!sum->endpoint.address || row->endpoint.peer_pid)
		sum->endpoint = row->endpoint;
	sum->course = &row->course;
	sum->open += row->gauge.open;
	sum->unread += row->gauge.unread;
	sum->oldest_ns = MAX(sum->oldest_ns, row->gauge.oldest_ns);
	from_ns = MAX(from_ns, row->since_ns);
	sum->watched_ns =
		MAX(sum->watched_ns, until_ns - MIN(from_ns, until_ns));
	sum->callers_requests += served;
	sum->served_calls += served ? row->sums.tallies[TALLY_ANSWERED] : 0;
	return request_sums_merge(&sum->sums, &row->sums);
}

int request_profile_settle(struct request_profile *requests,
			   const struct request_scope *scope, uint64_t end_ns)
{
	const struct filter *filter = scope->filter;
	const struct request_row *previous = NULL;
	struct endpoint_sum *sum = NULL;

	if (filter->until_ns)
		end_ns = MIN(end_ns, scope->start_ns + filter->until_ns);
	clear_settled(requests);
	/* Listeners come first, and an upstream's callers together. */
	HASH_SORT(requests->rows, compare_addresses);
	for (const struct request_row *row = requests->rows; row;
	     previous = row, row = row->hh.next) {
		__auto_type list = row->key.is_upstream ? &requests->upstreams :
							  &requests->listeners;

		if (!previous || compare_addresses(previous, row)) {
			if (array_push(list, (struct endpoint_sum){}))
				return -ENOMEM;
			sum = &list->items[list->count - 1];
		}
		if (sum_add_row(sum, requests, row,
				scope->start_ns + filter->from_ns, end_ns))
			return -ENOMEM;
	}
	if (requests->listeners.count)
		qsort(requests->listeners.items, requests->listeners.count,
		      sizeof(*sum), compare_by_time);
	if (requests->upstreams.count)
		qsort(requests->upstreams.items, requests->upstreams.count,
		      sizeof(*sum), compare_by_time);
	return 0;
}
