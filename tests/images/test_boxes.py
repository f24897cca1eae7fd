import numpy as np

from levan.images.boxes import iou
from levan.images.drawing import class_colour, draw_boxes


def test_iou_treats_far_edges_as_exclusive():
    others = [[0, 0, 10, 10], [5, 0, 15, 10], [10, 0, 20, 10], [8, 8, 2, 2]]
    assert np.allclose(iou([[0, 0, 10, 10], [3, 3, 3, 3]], others), [[1, 1 / 3, 0, 0], [0, 0, 0, 0]])
    assert iou([], others).shape == (0, 4)


def test_a_frame_lies_inside_its_box_on_a_copy():
    image = np.zeros((60, 80, 3), np.uint8)
    drawn = np.asarray(draw_boxes(image, [[10, 20, 50, 40]], [""], [[[np.nan] * 4]])).any(axis=2)
    rows, columns = np.nonzero(drawn)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 20, 49, 39)
    assert not drawn[30, 30] and not image.any()


def test_captions_do_not_cover_each_other():
    def caption_pixels(boxes, class_ids):
        drawn = np.asarray(draw_boxes(np.zeros((200, 300, 3), np.uint8), boxes, ["a caption"] * 3, None, class_ids))
        return [(drawn == class_colour(class_id)).all(axis=2).sum() for class_id in class_ids]

    apart = caption_pixels([[x, 50, x + 90, 150] for x in (0, 100, 200)], [0, 1, 2])
    crowded = caption_pixels([[x, 50 + x, x + 90, 150 + x] for x in (0, 3, 6)], [0, 1, 2])
    assert min(crowded) > 0.75 * min(apart)


def test_colours_follow_the_class():
    boxes = [[x, 50, x + 50, 90] for x in (0, 100, 200)]
    drawn = draw_boxes(np.zeros((100, 300, 3), np.uint8), boxes, ["car 0.9", "car -0.25", "bus 0.9"], None, [9, 9, 0])
    assert len(set(map(class_colour, range(80)))) == 80
    assert drawn.getpixel((0, 80)) == drawn.getpixel((100, 80)) != drawn.getpixel((200, 80))
