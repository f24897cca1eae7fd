function levan_reference()
% Times the user's voc-release5 for `levan benchmark`. Reads job.mat in the current folder and writes result.mat.
job = load('job.mat');
if exist('OCTAVE_VERSION', 'builtin')
  warning('off', 'all');
  try, pkg('load', 'image'); catch, end  % for padarray, unless the copy brings its own
end
% Its startup.m is not run, as that creates folders and fails under Octave. Its own functions must come first,
% since some share their names with built-in ones.
addpath(genpath(job.folder), '-end');
for name = {'utils', 'model', 'test', 'bbox_pred', 'features', 'gdetect', 'bin'}
  if exist(fullfile(job.folder, name{1}), 'dir')
    addpath(fullfile(job.folder, name{1}));
  end
end
stored = load(job.model);
model = stored.model;

wall = inf(1, job.count);
cpu = inf(1, job.count);
scores = cell(1, job.count);
for index = 1:job.count
  pixels = load(sprintf('%d.mat', index));
  for repeat = 1:job.repeats
    cpu_start = cputime;
    wall_start = tic;
    scores{index} = detect(pixels.image, model, job.threshold);
    wall(index) = min(wall(index), toc(wall_start));
    cpu(index) = min(cpu(index), cputime - cpu_start);
  end
  fprintf('levan: done\n');
  if exist('OCTAVE_VERSION', 'builtin')
    fflush(stdout);
  end
end
save('-v6', 'result.mat', 'wall', 'cpu', 'scores');
end

function scores = detect(image, model, threshold)
% All the work that levan's detect does. Returns the scores before suppression.
scores = [];
[windows, parts] = imgdetect(image, model, threshold);
if ~isempty(windows)
  [windows, parts] = clipboxes(image, windows, parts);
  scores = windows(:, end);
  kept = nms(windows, 0.5);
  if isfield(model, 'bboxpred') && ~isempty(kept)
    nms(clipboxes(image, bboxpred_get(model.bboxpred, windows(kept, :), reduceboxes(model, parts(kept, :)))), 0.5);
  end
end
end
