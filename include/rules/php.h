/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The walker of PHP's frames. Its address is that of executor_globals. The names of
 * structures and members are those of PHP's Zend/ headers.
 */
#ifndef RULES_PHP_H
#define RULES_PHP_H

#include <rules/walker.h>

#define PHP_FRAME_MAX 512
#define PHP_NAME_MAX 256
#define PHP_PATH_MAX 1024
/* The default limit on a stack's size. */
#define PHP_STACK_MAX (8 << 20)

/* Offsets that are the same from 8.2 to 8.5. */
#define PHP_GLOBALS_BAILOUT 416
#define PHP_FRAME_OPLINE 0
#define PHP_FRAME_FUNCTION 24
#define PHP_FRAME_THIS 32
#define PHP_FRAME_PREVIOUS 48
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_CLASS_NAME 8
#define PHP_OPLINE_EXTENDED 20
#define PHP_OPLINE_LINE 24
#define PHP_STRING_LENGTH 16
#define PHP_STRING_BYTES 24
#define PHP_GENERATOR_FRAME 56
#define PHP_GENERATOR_PARENT 152
#define PHP_GENERATOR_PLACEHOLDER 184

#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_ACC_GENERATOR (1 << 24)
#define PHP_IS_STRING 6
#define PHP_INCLUDE_OR_EVAL 73
#define PHP_FRAMELESS_ICALL_0 204
#define PHP_FRAMELESS_ICALL_3 207

struct php_layout {
	/* From executor_globals to zend_flf_functions, which came in 8.4. */
	__s32 frameless_functions;
	__u16 globals_frame;
	/* A user function's first and last lines follow it. */
	__u16 function_file;
};

/*
 * A copy is the address of the thread's innermost zend_try, and then one of these
 * for each frame, innermost first. Its class, name and file follow it.
 */
struct php_frame {
	__u32 line;
	__u16 class_size;
	__u16 name_size;
	__u16 file_size;
	/* If it is including a file or evaluating a string: ZEND_REQUIRE and so on. */
	__u8 includes;
	/* A generator in "yield from". A run of these is outermost first. */
	__u8 delegates;
	__u32 padding;
};

struct php_walk {
	/* The next to be visited; the generator comes first. */
	__u64 generator, frame;
	/* Of the frame that was copied last. */
	__u64 function;
	__u32 frame_count;
};

static inline const struct php_layout *php_layout(struct walker *walker)
{
	return WALKER_VIEW(struct php_layout, walker->layout);
}

static inline struct php_walk *php_walk(struct walker *walker)
{
	return WALKER_VIEW(struct php_walk, walker->state);
}

/* Of a long name the start is kept, and of a long path the end. */
static inline __u16 php_append_string(struct walker *walker, __u64 string,
				      bool is_path)
{
	__u64 limit = is_path ? PHP_PATH_MAX : PHP_NAME_MAX;
	__u64 size = walker_read(walker, string + PHP_STRING_LENGTH);
	__u64 excess = size > limit ? size - limit : 0;

	/* The allocator overwrites this word when the string is freed. */
	walker->failed |= (walker_read(walker, string) >> 32 & 15) !=
			  PHP_IS_STRING;
	return walker_append(walker,
			     string + PHP_STRING_BYTES + (is_path ? excess : 0),
			     size - excess);
}

static inline struct php_frame *php_copy_function(struct walker *walker,
						  __u64 function)
{
	struct php_frame *copy = walker_header(walker, struct php_frame);
	struct php_walk *walk = php_walk(walker);
	__u64 name = walker_read(walker, function + PHP_FUNCTION_NAME);
	__u64 scope = walker_read(walker, function + PHP_FUNCTION_SCOPE);

	walk->function = function;
	walker->failed |= walk->frame_count++ >= PHP_FRAME_MAX;
	/* Top-level code has no name, and the scope of whatever included it. */
	if (name && scope)
		copy->class_size = php_append_string(
			walker, walker_read(walker, scope + PHP_CLASS_NAME),
			false);
	if (name)
		copy->name_size = php_append_string(walker, name, false);
	return copy;
}

/*
 * The innermost frame's opline is in a register, and is saved only before work that
 * may throw or do I/O. Until then the frame has what an earlier one left there.
 */
static inline __u32 php_innermost_line(struct walker *walker, __u64 function,
				       __u64 opline)
{
	__u64 span =
		walker_read(walker, function + sizeof(__u64) +
					    php_layout(walker)->function_file);
	__u32 line;

	if (walker->is_running || walker->failed)
		return 0;
	walker->expects_pages = false;
	line = walker_read(walker, opline + PHP_OPLINE_LINE);
	walker->expects_pages = true;
	walker->failed = false;
	return line >= (__u32)span && line <= span >> 32 ? line : 0;
}

/* From 8.4, class_exists() and some others are called with no frame. Gives 0 for the rest. */
static inline __u64 php_frameless_callee(struct walker *walker, __u8 opcode,
					 __u64 opline)
{
	__s32 functions = php_layout(walker)->frameless_functions;
	__u32 index;

	if (!functions || opcode < PHP_FRAMELESS_ICALL_0 ||
	    opcode > PHP_FRAMELESS_ICALL_3)
		return 0;
	index = walker_read(walker, opline + PHP_OPLINE_EXTENDED);
	return walker_read(walker,
			   walker_read(walker, walker->address + functions) +
				   index * sizeof(__u64));
}

/* Gives false if it copied a frameless callee, and is to be called again. */
static inline bool php_copy_frame(struct walker *walker, __u64 frame,
				  __u64 function, bool delegates)
{
	const struct php_walk *walk = php_walk(walker);
	/* Its type is the first byte, and its flags are the second half. */
	__u64 kind = walker_read(walker, function);
	__u64 opline, callee, line_and_opcode;
	bool is_innermost = !walk->frame_count;
	struct php_frame *copy;
	__u8 includes = 0;

	if ((__u8)kind == PHP_INTERNAL_FUNCTION) {
		php_copy_function(walker, function);
		return true;
	}
	walker->failed |= (__u8)kind != PHP_USER_FUNCTION &&
			  (__u8)kind != PHP_EVAL_CODE;
	/* A generator becomes the current frame just before it is told its caller. */
	walker->failed |= walker->is_running && is_innermost &&
			  kind >> 32 & PHP_ACC_GENERATOR;
	opline = walker_read(walker, frame + PHP_FRAME_OPLINE);
	line_and_opcode = is_innermost ?
				  php_innermost_line(walker, function, opline) :
				  walker_read(walker, opline + PHP_OPLINE_LINE);
	callee = php_frameless_callee(walker, line_and_opcode >> 32, opline);
	if (callee && callee != walk->function) {
		php_copy_function(walker, callee);
		return false;
	}
	/* After the call below, Linux 6.1's verifier would remove this as dead code. */
	if ((__u8)(line_and_opcode >> 32) == PHP_INCLUDE_OR_EVAL)
		includes = walker_read(walker, opline + PHP_OPLINE_EXTENDED);
	copy = php_copy_function(walker, function);
	copy->line = line_and_opcode;
	copy->includes = includes;
	copy->delegates = delegates;
	copy->file_size = php_append_string(
		walker,
		walker_read(walker,
			    function + php_layout(walker)->function_file),
		true);
	return true;
}

/*
 * The process has one chain of frames, whichever thread asks. PHP keeps a jmp_buf on
 * the stack that runs them, so the other threads' walks end here.
 */
static inline void php_begin(struct walker *walker)
{
	__u64 *bailout = walker_header(walker, __u64);
	struct php_walk *walk = php_walk(walker);

	*walk = (struct php_walk){};
	*bailout = walker_read(walker, walker->address + PHP_GLOBALS_BAILOUT);
	if (*bailout - walker->sp < PHP_STACK_MAX)
		walk->frame = walker_read(
			walker,
			walker->address + php_layout(walker)->globals_frame);
	/* OPcache shares names, so another worker may be the only one to have used them. */
	walker->expects_pages = true;
}

/*
 * Generators that delegate are not in the chain. A placeholder with no function
 * stands for them, inside the outermost, and each has the next as its parent.
 */
static inline bool php_step(struct walker *walker)
{
	struct php_walk *walk = php_walk(walker);
	__u64 frame = walk->frame, function, parent = 0;

	if (!walker->phase++) {
		php_begin(walker);
		return walk->frame;
	}
	if (walk->generator) {
		parent = walker_read(walker,
				     walk->generator + PHP_GENERATOR_PARENT);
		if (parent)
			frame = walker_read(
				walker, walk->generator + PHP_GENERATOR_FRAME);
		walk->generator = parent;
		if (!parent)
			return walk->frame;
	}
	function = walker_read(walker, frame + PHP_FRAME_FUNCTION);
	if (!function) {
		walk->generator = walker_read(walker, frame + PHP_FRAME_THIS);
		walker->failed |= frame !=
				  walk->generator + PHP_GENERATOR_PLACEHOLDER;
	} else if (!php_copy_frame(walker, frame, function, parent) || parent) {
		return true;
	}
	walk->frame = walker_read(walker, frame + PHP_FRAME_PREVIOUS);
	return walk->frame || walk->generator;
}

#endif
