// SPDX-License-Identifier: GPL-2.0
#include "unwind/pc_info.h"

#include <inttypes.h>

#include "unwind/cfi.h"
#include "symbols/demangle.h"
#include "symbols/deferred.h"
#include "unwind/arch.h"
#include "unwind/inference.h"
#include "model/callchain.h"
#include "symbols/words.h"
#include "unwind/runtime.h"

/* The dynamic linker's entry code has no CFI, and is shorter than this. */
#define ENTRY_CODE_SIZE 0x50
/*
 * Threads sleep at few addresses, but on-CPU samples can land on any instruction. To
 * bound memory in a run of weeks, a binary caches only this many of the latter.
 */
#define INTERRUPTED_MAX 4096

struct unwind_table {
	struct cfi cfi;
	struct pc_info *infos;
	unsigned int interrupted_count;
	struct pc_info *scratch;
};

/* What has been found out so far about one pc. */
struct survey {
	struct binary *binary;
	struct stack_context *context;
	/* NULL if it is missing, or has no code there. */
	const struct elf_file *file;
	bool is_return;
	/* Of the instruction meant, which for a return address is the call. */
	uint64_t offset;
	uint64_t address;

	const char *name; /* as in the file; NULL if there is none */
	uint64_t function_start;
	enum pc_info_exit exit;
	struct rule *rule;
	struct frame_pointer *frame_pointer;
	bool inferred;
	bool returnable;
	/* The scopes are from Go's table, and are all the frames that there are. */
	bool is_go;
	unsigned int scope_count;
	struct dwarf_scope scopes[SCOPE_MAX];
};

/*
 * Arguments that were pushed for a call can be found only by following the code path
 * to it. That is slow and only snapshots need it, so it is done at the first
 * snapshot.
 */
struct frame_pointer {
	/* By the path, or else by the prologue. Negative if neither tells. */
	int64_t offset;
	/* NULL once the path has been looked for. */
	const struct elf_file *file;
	uint64_t function_start;
	uint64_t pc;
	bool is_return;
};

static void pc_info_destroy(struct pc_info *info)
{
	free(info->rule);
	free(info->frame_pointer);
	free(info);
}

static void unwind_table_destroy(struct unwind_table *table)
{
	hash_clear(table->infos, pc_info_destroy);
	if (table->scratch)
		pc_info_destroy(table->scratch);
	cfi_deinit(&table->cfi);
	free(table);
}

int unwind_table_load(struct binary *binary, struct stack_context *context,
		      int32_t pid)
{
	const struct elf_file *file = binary->parts[PART_MAIN];
	int error = binary_load(binary, context, pid);
	struct unwind_table *table;

	if (error || binary->unwind)
		return error;
	table = binary->unwind = calloc(1, sizeof(*table));
	binary->release = unwind_table_destroy;
	if (!table || !file)
		return table ? 0 : -ENOMEM;
	cfi_init(&table->cfi, file);
	if (binary->dwarf)
		table->cfi.debug_frame = dwarf_debug_frame(binary->dwarf);
	return 0;
}

void unwind_table_keep(const struct binary *binary, struct pool *pool)
{
	const struct pc_info *info = binary->unwind ? binary->unwind->infos :
						      NULL;

	pool_keep_string(pool, binary->key.path);
	pool_keep_string(pool, binary->key.build_id);
	for (; info; info = info->hh.next)
		for (uint32_t i = 0; i < info->frame_count; i++)
			pool_keep_frame(pool, info->frames[i]);
}

static int rule_adopt(struct survey *survey, const struct rule_buffer *buffer)
{
	survey->rule = rule_copy(&buffer->rule);
	return survey->rule ? 0 : -ENOMEM;
}

static int survey_runtime(struct survey *survey,
			  const struct runtime_function *function)
{
	survey->name = function->name;
	if (function->outermost)
		survey->exit = EXIT_OUTERMOST;
	else if (function->switches_stack)
		survey->exit = EXIT_OTHER_STACK;
	return rule_adopt(survey, &function->rule);
}

static struct prologue prologue_read(const struct elf_file *file,
				     uint64_t function_start, uint64_t address)
{
	struct prologue prologue;

	elf_file_read(file, function_start, prologue.code,
		      sizeof(prologue.code));
	prologue.size = MIN(sizeof(prologue.code), address - function_start);
	return prologue;
}

/* A symbol with no size is used only where nothing contradicts it. */
static void survey_symbol(struct survey *survey, uint64_t address)
{
	const struct binary *binary = survey->binary;
	const struct symbol *symbol = symbols_find(&binary->code, address);

	if (survey->rule)
		survey->function_start =
			cfi_function_start(&binary->unwind->cfi, address);
	if (survey->function_start == survey->file->header->e_entry &&
	    survey->rule && survey->rule->outermost)
		survey->name = "_start";
	if (!symbol)
		return;
	if (symbol->size ||
	    (survey->rule ? symbol->start >= survey->function_start :
			    symbol->complete)) {
		survey->name = symbol->name;
		survey->function_start = symbol->start;
	}
}

static bool is_outermost(const struct survey *survey,
			 const struct code_window *code)
{
	static const char *const first[] = { "_start", "clone", "__clone",
					     NULL };
	uint64_t entry = survey->file->header->e_entry;

	if (entry && survey->address - entry < ENTRY_CODE_SIZE &&
	    (!survey->name || survey->name[0] == '_'))
		return true;
	return survey->is_return &&
	       (arch_exits_thread(code) ||
		(survey->name && is_any(survey->name, first)));
}

static bool borrows_frame(const struct survey *survey)
{
	for_each_runtime(runtime, survey->context->runtimes)
		if (survey->name && runtime->borrows_frame &&
		    runtime->borrows_frame(survey->name))
			return true;
	return false;
}

static int survey_without_cfi(struct survey *survey,
			      const struct code_window *code)
{
	/* A function's cold part has a name, but is jumped to with a frame made. */
	bool has_start = survey->name && !strstr(survey->name, ".cold");
	struct rule_buffer buffer;
	struct prologue prologue;
	int error;

	survey->exit = is_outermost(survey, code) ? EXIT_OUTERMOST :
						    EXIT_FRAME_POINTER;
	if (survey->exit == EXIT_OUTERMOST || borrows_frame(survey))
		return 0;
	error = rule_infer(survey->file, has_start ? survey->function_start : 0,
			   survey->address + survey->is_return,
			   survey->is_return, &buffer);
	if (!error) {
		survey->exit = EXIT_RULE;
		survey->inferred = true;
		return rule_adopt(survey, &buffer);
	}

	/*
	 * A function that sets up no frame pointer still has its caller's. Following
	 * that would skip callers.
	 */
	prologue = prologue_read(survey->file, survey->function_start,
				 survey->address);
	if (survey->name && !arch_sets_frame_pointer(&prologue))
		survey->exit = EXIT_NO_CFI;
	return error == -ENOENT ? 0 : error;
}

static int survey_frame_pointer(struct survey *survey)
{
	survey->frame_pointer = malloc(sizeof(*survey->frame_pointer));
	if (!survey->frame_pointer)
		return -ENOMEM;
	*survey->frame_pointer = (struct frame_pointer){
		.file = survey->file,
		.function_start = survey->function_start,
		.pc = survey->address + survey->is_return,
		.is_return = survey->is_return,
	};
	return 0;
}

static int frame_pointer_find(struct frame_pointer *pointer,
			      const struct rule *rule)
{
	int error = frame_pointer_infer(pointer->file, pointer->function_start,
					pointer->pc, pointer->is_return,
					&pointer->offset);

	if (error == -ENOMEM)
		return error;
	if (error) {
		struct prologue prologue =
			prologue_read(pointer->file, pointer->function_start,
				      pointer->pc - pointer->is_return);

		pointer->offset = arch_frame_pointer_offset(rule, &prologue);
	}
	pointer->file = NULL;
	return 0;
}

int pc_info_frame_pointer(const struct pc_info *info, int64_t *offset)
{
	struct frame_pointer *pointer = info->frame_pointer;

	if (!pointer)
		return -ENOENT;
	if (pointer->file && frame_pointer_find(pointer, info->rule))
		return -ENOMEM;
	*offset = pointer->offset;
	return *offset < 0 ? -ENOENT : 0;
}

static int survey_cfi(struct survey *survey, const struct code_window *code)
{
	unsigned int syscall_length = arch_follows_syscall(code);
	const struct cfi *cfi = &survey->binary->unwind->cfi;
	uint64_t address = survey->address;
	int error;

	error = cfi_rule(cfi, address, &survey->rule);
	/* glibc's clone() ends its CFI just before the system call. */
	if (error == -ENOENT && !survey->is_return && syscall_length) {
		address -= syscall_length + 1;
		error = cfi_rule(cfi, address, &survey->rule);
	}
	if (error == -ENOMEM)
		return error;
	survey_symbol(survey, address);

	if (!survey->rule)
		return survey_without_cfi(survey, code);
	if (survey->rule->outermost)
		survey->exit = EXIT_OUTERMOST;
	else if (survey->rule->cfa.reg == ARCH_REG_FP)
		return survey_frame_pointer(survey);
	return 0;
}

static void survey_scopes(struct survey *survey)
{
	struct binary *binary = survey->binary;
	int count =
		go_table_scopes(&binary->go, survey->address, survey->scopes);

	survey->is_go = count >= 0;
	if (survey->is_go)
		survey->scope_count = count;
	else if (binary->dwarf)
		survey->scope_count =
			dwarf_scopes(binary->dwarf, survey->address,
				     survey->context->lines, survey->scopes);
}

static int survey_code(struct survey *survey)
{
	struct runtime_function function;
	struct rule_buffer buffer;
	struct code_window code;

	elf_file_read_at(survey->file,
			 survey->offset + survey->is_return -
				 sizeof(code.before),
			 &code, sizeof(code));
	if (arch_sigreturn_rule(&code, &buffer)) {
		survey->name = "[signal handler]";
		survey->returnable = true;
		return rule_adopt(survey, &buffer);
	}

	survey->returnable = arch_follows_call(&code);
	survey_scopes(survey);
	for_each_runtime(runtime, survey->context->runtimes)
		if (runtime->describe &&
		    runtime->describe(survey->binary, survey->address,
				      &function))
			return survey_runtime(survey, &function);
	return survey_cfi(survey, &code);
}

/* The go command keeps other modules in folders named for their versions, and Debian in its GOPATH. */
static uint32_t go_frame_flags(const struct dwarf_scope *scope)
{
	const char *source = scope->source ?: "";

	return strstr(source, "@v") || strstr(source, "/vendor/") ||
			       strstr(source, "/share/gocode/") ?
		       FRAME_GO | FRAME_DEPENDENCY :
		       FRAME_GO;
}

static const struct frame *frame_of_scope(const struct survey *survey,
					  unsigned int depth)
{
	const struct binary_key *key = &survey->binary->key;
	const struct dwarf_scope *scope = &survey->scopes[depth];
	const char *name = depth || (survey->is_go && scope->name) ?
				   scope->name :
			   survey->name ?:
					  scope->name;
	struct pool *pool = survey->context->pool;
	struct frame like = {
		.object = key->path,
		.build_id = key->build_id,
		.offset = survey->offset,
		.flags = depth ? FRAME_INLINED : 0,
	};
	char unnamed[NAME_LENGTH_MAX];

	if (survey->context->lines && frame_place(pool, &like, scope))
		return NULL;
	if (survey->is_go)
		like.flags |= go_frame_flags(scope);
	if (name && *name) {
		like.name =
			(survey->is_go ? demangle_go : demangle)(pool, name);
		return like.name ? pool_frame(pool, &like) : NULL;
	}
	like.flags |= FRAME_UNNAMED;
	snprintf(unnamed, sizeof(unnamed), "%.255s+0x%" PRIx64,
		 basename(key->path), survey->function_start);
	return frame_named(pool, unnamed, like);
}

/*
 * For a missing name or line, either debuginfod is asked later, or a note tells the
 * user.
 */
static int frame_follow_up(const struct survey *survey,
			   const struct frame *frame, struct pc_info *info)
{
	struct stack_context *context = survey->context;
	bool unnamed = frame->flags & FRAME_UNNAMED;

	for_each_runtime(runtime, context->runtimes)
		if (runtime->notice)
			runtime->notice(frame, &context->notes);
	if (!survey->file || survey->is_go)
		return 0;
	if (context->files->fetch && frame->build_id &&
	    (unnamed || (context->lines && !survey->binary->dwarf)))
		return deferred_want(context, frame, survey->address);
	info->owes_note = unnamed;
	return 0;
}

static struct pc_info *pc_info_create(struct survey *survey)
{
	/* A wrapper is left out only as a caller. */
	uint32_t count = survey->scope_count ?:
				 !(survey->is_go && survey->is_return);
	__cleanup(freep) struct pc_info *info =
		calloc(1, sizeof(*info) + count * sizeof(const struct frame *));

	if (!info)
		return NULL;
	for (uint32_t depth = count; depth--;) {
		const struct frame *frame = frame_of_scope(survey, depth);

		if (!frame || (!depth && frame_follow_up(survey, frame, info)))
			return NULL;
		info->frames[info->frame_count++] = frame;
	}
	info->exit = survey->exit;
	info->frame_pointer = take_pointer(survey->frame_pointer);
	info->inferred = survey->inferred;
	info->returnable = survey->returnable;
	info->rule = take_pointer(survey->rule);
	return take_pointer(info);
}

static struct pc_info *pc_info_survey(struct binary *binary,
				      struct stack_context *context,
				      uint64_t offset, bool is_return)
{
	const struct elf_file *file = binary->parts[PART_MAIN];
	struct survey survey = {
		.binary = binary,
		.context = context,
		.is_return = is_return,
		.offset = offset - is_return,
		.address = offset - is_return,
	};
	struct pc_info *info = NULL;

	if (file && elf_file_code_address(file, survey.offset, &survey.address))
		survey.file = file;
	else
		survey.exit = binary->timed_out ? EXIT_FILE_TIMED_OUT :
						  EXIT_NO_FILE;
	survey.function_start = survey.address;

	if (!survey.file || !survey_code(&survey))
		info = pc_info_create(&survey);
	free(survey.rule);
	free(survey.frame_pointer);
	return info;
}

static struct pc_info *pc_info_add(struct binary *binary,
				   struct stack_context *context, int32_t pid,
				   uint64_t offset, bool is_return)
{
	bool interrupted = context->background && !is_return;
	struct unwind_table *table;
	struct pc_info *info;

	if (unwind_table_load(binary, context, pid))
		return NULL;
	table = binary->unwind;
	info = pc_info_survey(binary, context, offset, is_return);
	if (!info)
		return NULL;
	if (interrupted && table->interrupted_count == INTERRUPTED_MAX) {
		if (table->scratch)
			pc_info_destroy(table->scratch);
		table->scratch = info;
		info->is_scratch = true;
		return info;
	}
	table->interrupted_count += interrupted;
	info->key = offset << 1 | is_return;
	if (!hash_add(table->infos, key, info))
		return info;
	pc_info_destroy(info);
	return NULL;
}

const struct pc_info *pc_info_get(struct binary *binary,
				  struct stack_context *context, int32_t pid,
				  uint64_t offset, bool is_return)
{
	uint64_t key = offset << 1 | is_return;
	struct pc_info *info =
		binary->unwind ? hash_find(binary->unwind->infos, key) : NULL;

	if (!info)
		info = pc_info_add(binary, context, pid, offset, is_return);
	if (info && info->owes_note && !context->background) {
		notes_raise(&context->notes, NOTE_NO_SYMBOLS, binary->key.path);
		info->owes_note = false;
	}
	return info;
}
