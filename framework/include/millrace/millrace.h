/* Millrace inside a program, in C. C++ programs include <millrace/pipeline.hpp> instead.
 *
 * Make a pipeline, describe it, start it, wait for it, destroy it. It runs once, on threads of its
 * own, and any number can run at a time. The library never exits, prints or handles a signal.
 * Any thread may call any function, until mr_pipeline_destroy is called. Strings are copied.
 * To a child of fork, its parent's pipelines give MR_INVALID, and destroying them does nothing.
 */
#ifndef MILLRACE_MILLRACE_H
#define MILLRACE_MILLRACE_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this header is C. */
#include <millrace/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* An int is MR_OK, one of these, MR_END, or MR_FAILED if the run has failed. Errors are below 0. */
enum {
  MR_TIMEOUT = 2,
  MR_INVALID = -2 /* a bad config, value or call, which has changed nothing */
};

/* A time-out is in seconds. With 0, a function does not wait. */
#define MR_FOREVER (-1.0)

/* The message of the calling thread's last error; valid until its next call. */
const char* mr_error(void);
/* Such as "1.2.3". */
const char* mr_version(void);

/* ---- Describing a pipeline ---- */

typedef struct mr_pipeline mr_pipeline;

/* NULL if there is no memory. */
mr_pipeline* mr_pipeline_create(void);
/* Stops it as MR_DISCARD does, waits, and frees it with its endpoints and all that they have lent.
 * Not from one of its own stages or log calls. NULL is ignored. */
void mr_pipeline_destroy(mr_pipeline* pipeline);

/* A config, from a file or as text. A pipeline has one at most. */
int mr_pipeline_load_file(mr_pipeline* pipeline, const char* path);
int mr_pipeline_load_yaml(mr_pipeline* pipeline, const char* yaml);
/* A stage, after those of the config, as a YAML or JSON map: "{type: fft, size: 1024}". */
int mr_pipeline_add_stage(mr_pipeline* pipeline, const char* yaml);
int mr_pipeline_add_plugin_dir(mr_pipeline* pipeline, const char* folder);
/* A stage type for this pipeline alone, which hides any plugin of its name from the config.
 * The struct and its name are copied. What `data` points at must last until the pipeline is destroyed. */
int mr_pipeline_define(mr_pipeline* pipeline, const mr_stage_type* type);
/* Messages have a level MR_LOG_*. They come on any thread, one at a time. */
int mr_pipeline_on_log(mr_pipeline* pipeline, void (*log)(void* data, uint32_t level, const char* message), void* data);

/* Sets "STAGE.param", "engine.param" or "vars.name" to a YAML value, as --set does. "null" takes back
 * an earlier call for the key, or if there was none, removes what the config says.
 * After the start, only a live parameter can be set, and not from the log callback.
 * That waits for the stage's blocks in flight, and gives MR_END if the stage has ended, or MR_INVALID if a stalled
 * stage holds them up. `frame`, unless NULL, gets the first frame that the value
 * holds for: of the stage's input, or of a source's output. */
int mr_pipeline_set(mr_pipeline* pipeline, const char* key, const char* value, int64_t* frame);
/* Sets a live parameter from the first step that begins at or after `at`: a number of frames such as "48000", a time
 * since the stream's start such as "2.5s", or a UTC time in ISO 8601. With `at` NULL, it is mr_pipeline_set.
 * It does not wait, and gives MR_INVALID if that time is past. Before the start, it adds to the config's schedule.
 * `frame` gets MR_UNKNOWN before the start, and while the stream has yet to tell its time. */
int mr_pipeline_set_at(mr_pipeline* pipeline, const char* key, const char* value, const char* at, int64_t* frame);

/* ---- Running it ---- */

/* Checks the config, and returns once every stage has started. After MR_INVALID it can be mended and tried again. */
int mr_pipeline_start(mr_pipeline* pipeline);

enum {
  MR_DRAIN = 0,   /* all that the sources have given is passed on, so each app_sink must still be read */
  MR_DISCARD = 1, /* likewise, but each app_sink is closed */
  MR_FINISH = 2   /* as MR_DISCARD, but a finite source is first read to its end for any other sink */
};
/* Ends the sources, and does not wait. Before the start, it ends them as soon as they have started. */
int mr_pipeline_stop(mr_pipeline* pipeline, uint32_t how);
/* Waits for the end: MR_OK, MR_FAILED or MR_TIMEOUT. A run does not end while an app_source is open
 * or an app_sink has unread frames. */
int mr_pipeline_wait(mr_pipeline* pipeline, double timeout_s);

/* The report so far, as JSON, with the status "running" until the end. Valid until the calling thread's
 * next call of this function. NULL on an error. */
const char* mr_pipeline_report(mr_pipeline* pipeline);
/* One number of it: a field or counter of a stage, or with `stage` NULL, a field of the run. */
int mr_pipeline_statistic(mr_pipeline* pipeline, const char* stage, const char* name, double* value);

/* ---- Frames in and out ---- */

/* An app_source or app_sink of a pipeline that has started. */
typedef struct mr_endpoint mr_endpoint;

/* With `name` NULL, the only one of its kind. NULL on an error. */
mr_endpoint* mr_pipeline_source(mr_pipeline* pipeline, const char* name);
mr_endpoint* mr_pipeline_sink(mr_pipeline* pipeline, const char* name);

/* Valid until the pipeline is destroyed. */
const mr_stream* mr_endpoint_stream(const mr_endpoint* endpoint);
/* The number of the GPU that its frames lie on, or -1 if they are in host memory. */
int mr_endpoint_gpu(const mr_endpoint* endpoint);
/* The largest number of frames that one call can acquire. The stage's parameter max_frames raises it. */
int64_t mr_endpoint_max_frames(const mr_endpoint* endpoint);

/* Contiguous frames in a ring, aligned to one element. Start with MR_LOAN_INIT. */
typedef struct mr_loan {
  uint32_t size;

  void* data; /* never write to a sink's */
  int64_t position;
  int64_t frames;
  int64_t frame_bytes;
  /* On a GPU: a cudaStream_t. The frames may be used at once, on any stream. When the loan is given
   * back, the pipeline lets the work then on this stream end first. A program that has used a stream of
   * its own stores that here, or MR_ANY_STREAM to wait for all work on the device. */
  void* stream;

  /* Of a sink: the marks on these frames, in host memory. Valid until the loan is given back. */
  const mr_mark* const* marks;
  int64_t mark_count;
} mr_loan;
#define MR_LOAN_SIZE MR_SIZE_THROUGH(mr_loan, mark_count)
#define MR_LOAN_INIT {MR_LOAN_SIZE, NULL, 0, 0, 0, NULL, NULL, 0}
#define MR_ANY_STREAM ((void*)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Waits for `frames` frames of a sink, or room for them in a source; with 0, for any number. A sink's
 * last loan may be short. MR_END once a source has been closed or stopped, or a sink has no more.
 * A source lends one loan at a time. A sink lends up to four times max_frames, from its oldest loan on. */
int mr_endpoint_acquire(mr_endpoint* endpoint, int64_t frames, double timeout_s, mr_loan* loan);
/* Gives a source's loan back, and passes on its first `frames` at once. If the stream has ended
 * meanwhile, they are counted as frames_dropped, and the result is MR_END or MR_FAILED. */
int mr_endpoint_commit(mr_endpoint* endpoint, const mr_loan* loan, int64_t frames);
/* Gives a sink's loan back. Loans may come back in any order. */
int mr_endpoint_release(mr_endpoint* endpoint, const mr_loan* loan);
/* Ends a source's stream. A closed sink counts what it has not lent as frames_dropped, and its loans stay valid. */
int mr_endpoint_close(mr_endpoint* endpoint);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
