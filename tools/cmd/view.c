// SPDX-License-Identifier: GPL-2.0
#include "cmd/view.h"

#include "base/log.h"
#include "output/file.h"

struct view {
	struct sink sink;
	const struct format *format;
	struct report_style style;
	struct output_file *file;
	struct profile *profile;
};

static int view_write(struct view *view)
{
	struct report report = { .profile = view->profile,
				 .style = view->style };
	int error = profile_settle(view->profile);

	if (error)
		return error;
	error = view->format->write(output_file_stream(view->file), &report);
	return error ?: output_file_commit(view->file);
}

static int view_put(struct sink *sink, const struct item *item)
{
	struct view *view = container_of(sink, struct view, sink);
	int error = view->profile->sink.put(&view->profile->sink, item);

	if (error || item->type != ITEM_END)
		return error;
	return view_write(view);
}

int view_create(const struct view_options *options, struct view **result)
{
	__cleanup(view_destroyp) struct view *view = calloc(1, sizeof(*view));
	struct profile_config config;
	int error;

	if (!view)
		return -ENOMEM;
	view->sink.put = view_put;
	view->format = view_format(options);
	view->style = options->style;
	error = view_profile_config(options, &config) ?:
			output_file_open(options->path, &view->file);
	if (error)
		return error;
	if (view->format->binary &&
	    isatty(fileno(output_file_stream(view->file))))
		return log_fail(
			-EINVAL,
			"--format %s is not text; give -o FILE, or a pipe",
			view->format->name);

	config.timeline = view->format->timeline;
	view->profile = profile_create(&config);
	if (!view->profile)
		return -ENOMEM;
	*result = take_pointer(view);
	return 0;
}

void view_destroy(struct view *view)
{
	profile_destroyp(&view->profile);
	output_file_destroyp(&view->file);
	free(view);
}

struct sink *view_sink(struct view *view)
{
	return &view->sink;
}

bool view_needs_stdout(const struct view *view)
{
	return view->format != &tree_format &&
	       output_file_stream(view->file) == stdout;
}
