/* A stage in C, which leaves every optional field at zero. */
#include <millrace/plugin.h>

static void* create(void* data, const mr_host* host) { return data != NULL ? data : (void*)host; }
static void destroy(void* self) { (void)self; }

static const mr_description* describe(void* self) {
  static const mr_description description = {
      .size = MR_DESCRIPTION_SIZE, .min_inputs = 1, .max_inputs = 1, .outputs = 1};
  (void)self;
  return &description;
}

static int configure(void* self, mr_setup* setup) {
  const mr_host* host = self;
  return setup->inputs[0]->dtype == host->parse_dtype(host, "f32") ? MR_OK
                                                                   : host->insert(host, 0, "convert", "{to: f32}");
}

static int process(void* self, const mr_block* block) {
  const mr_port* in = block->inputs[0];
  (void)self;
  for (int64_t i = 0; i < in->frames * in->frame_bytes / 4; ++i)
    ((float*)block->outputs[0]->data)[i] = -((const float*)in->data)[i];
  return MR_OK;
}

MR_LIST(listing, "negate", MR_CPU);

const mr_stage_type* millrace_plugin(uint32_t index) {
  static const mr_stage_type type = {.size = MR_STAGE_TYPE_SIZE,
                                     .abi = MR_ABI,
                                     .name = "negate",
                                     .create = create,
                                     .destroy = destroy,
                                     .describe = describe,
                                     .configure = configure,
                                     .process_cpu = process};
  return index == 0 ? &type : NULL;
}
