/* A stage in plain C, with a parameter and a counter. */
#include <millrace/plugin.h>
#include <stdlib.h>

struct Clip {
  const mr_host* host;
  float limit;
  int64_t* clipped;
};

static void* create(void* data, const mr_host* host) {
  struct Clip* self = calloc(1, sizeof *self);
  (void)data;
  if (self != NULL) self->host = host;
  return self;
}

static const mr_description* describe(void* self) {
  static const mr_param limit = {.size = MR_PARAM_SIZE,
                                 .kind = MR_PARAM_REAL,
                                 .name = "limit",
                                 .help = "The largest magnitude.",
                                 .fallback = "1",
                                 .max = 1e38};
  static const mr_param* const params[] = {&limit};
  static const mr_description description = {.size = MR_DESCRIPTION_SIZE,
                                             .param_count = 1,
                                             .params = params,
                                             .help = "Keeps f32 samples within a limit.",
                                             .min_inputs = 1,
                                             .max_inputs = 1,
                                             .outputs = 1};
  (void)self;
  return &description;
}

static int configure(void* data, mr_setup* setup) {
  struct Clip* self = data;
  if (setup->inputs[0]->dtype != (MR_FLOAT | 32)) {
    self->host->fail(self->host, NULL, "it needs f32 input");
    return MR_FAILED;
  }
  self->limit = setup->params[0] != NULL ? (float)setup->params[0]->real : 1;
  setup->flags = MR_STATELESS;
  /* A loss in one channel touches no other. */
  for (uint32_t axis = 0; axis < setup->inputs[0]->rank; ++axis) self->host->keep_axis(self->host, 0, axis, axis, 0, 1);
  return MR_OK;
}

static int start(void* data, const mr_start* start) {
  struct Clip* self = data;
  (void)start;
  self->clipped = self->host->counter(self->host, "clipped", "samples were beyond the limit", MR_CPU);
  return self->clipped != NULL ? MR_OK : MR_FAILED;
}

static int process(void* data, const mr_block* block) {
  const struct Clip* self = data;
  const float* in = block->inputs[0]->data;
  float* out = block->outputs[0]->data;
  const int64_t count = block->inputs[0]->frames * block->inputs[0]->frame_bytes / (int64_t)sizeof(float);
  int64_t clipped = 0;
  for (int64_t i = 0; i < count; ++i) {
    out[i] = in[i] > self->limit ? self->limit : (in[i] < -self->limit ? -self->limit : in[i]);
    clipped += in[i] > self->limit || in[i] < -self->limit;
  }
  __atomic_fetch_add(self->clipped, clipped, __ATOMIC_RELAXED);
  return MR_OK;
}

MR_LIST(listing, "clip", MR_CPU);

const mr_stage_type* millrace_plugin(uint32_t index) {
  static const mr_stage_type type = {.size = MR_STAGE_TYPE_SIZE,
                                     .abi = MR_ABI,
                                     .name = "clip",
                                     .create = create,
                                     .destroy = free,
                                     .describe = describe,
                                     .configure = configure,
                                     .start = start,
                                     .process_cpu = process};
  return index == 0 ? &type : NULL;
}
