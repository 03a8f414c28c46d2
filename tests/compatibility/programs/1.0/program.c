/* Reads a live source until it stops it, and prints what it gets. Its argument is the folder of the plugins. */
#include <millrace/millrace.h>
#include <stdio.h>

static int run(mr_pipeline* pipeline, const char* plugins) {
  mr_loan loan = MR_LOAN_INIT;
  double filled = 0;
  if (mr_pipeline_add_plugin_dir(pipeline, plugins) < 0 ||
      mr_pipeline_add_stage(pipeline, "{type: feed, values: [5, 0, 7]}") < 0 ||
      mr_pipeline_add_stage(pipeline, "{type: app_sink}") < 0 ||
      mr_pipeline_set(pipeline, "feed.lingers", "true", NULL) < 0 || mr_pipeline_start(pipeline) < 0)
    return MR_FAILED;
  mr_endpoint* sink = mr_pipeline_sink(pipeline, NULL);
  if (mr_endpoint_acquire(sink, 3, MR_FOREVER, &loan) != MR_OK || loan.mark_count != 1) return MR_FAILED;
  const float* samples = loan.data;
  printf("%g %g %g on GPU %d, with a gap at %d\n", samples[0], samples[1], samples[2], mr_endpoint_gpu(sink),
         (int)loan.marks[0]->position);
  if (mr_endpoint_release(sink, &loan) < 0 || mr_pipeline_wait(pipeline, 0) != MR_TIMEOUT ||
      mr_pipeline_stop(pipeline, MR_DRAIN) < 0 || mr_endpoint_acquire(sink, 0, MR_FOREVER, &loan) != MR_END ||
      mr_pipeline_statistic(pipeline, "feed", "frames_filled", &filled) < 0)
    return MR_FAILED;
  printf("%g filled\n", filled);
  return mr_pipeline_wait(pipeline, MR_FOREVER);
}

int main(int count, char** arguments) {
  mr_pipeline* pipeline = mr_pipeline_create();
  const int status = count == 2 ? run(pipeline, arguments[1]) : MR_INVALID;
  if (status != MR_OK) fprintf(stderr, "%s\n", mr_error());
  mr_pipeline_destroy(pipeline);
  return status != MR_OK;
}
