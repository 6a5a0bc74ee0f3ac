"""Advice to begin with. A language model wrote it, and no expert has reviewed it.

It names no pesticide and no dose: treatment is the expert's call.
"""

from typing import NamedTuple

from services.clinic.languages import N_


class Starter(NamedTuple):
    title: str
    symptoms: str
    prevention: str


CROP_NAMES = {
    "beans": N_("Beans"),
    "corn": N_("Maize"),
    "cotton": N_("Cotton"),
    "tomato": N_("Tomato"),
}

HEALTHY = Starter(
    N_("Looks healthy"),
    N_("Even colour, with no spots, holes or curling."),
    N_("Look at your plants every week, under the leaves too. Check again if anything changes."),
)

_ROTATE = N_(
    "Plant a different crop here next season. Clear away old stems and leaves after harvest. "
    "Ask for a resistant variety."
)
_KEEP_DRY = N_(
    "Water the soil, not the leaves. Leave space between plants. Take sick leaves out of the "
    "field, and plant a different crop here next season."
)
_CLEAN_SEED = N_(
    "Use clean seed. Do not work among the plants while they are wet. Clear away old plants, "
    "and plant a different crop here for two seasons."
)
_PUSTULES = N_("Small raised spots of red-brown powder, often with a yellow ring.")
_COTTON = (
    N_("Spots, holes, yellow or red patches, curling or wilting. Several causes look alike."),
    N_(
        "Look under the leaves for insects. Keep the field free of weeds and well drained. "
        "Ask an expert to name the cause."
    ),
)

STARTERS = {
    ("", "leaf spot"): Starter(
        N_("Leaf spot"), N_("Dead brown or grey patches with a dark edge."), _KEEP_DRY
    ),
    ("", "rust"): Starter(N_("Rust"), _PUSTULES, _ROTATE),
    ("beans", "angular leaf spot"): Starter(
        N_("Angular leaf spot"),
        N_("Grey or brown spots with straight edges, between the veins. Leaves yellow and fall."),
        _CLEAN_SEED,
    ),
    ("beans", "bean rust"): Starter(N_("Bean rust"), _PUSTULES, _ROTATE),
    ("corn", "common rust"): Starter(
        N_("Common rust"),
        N_("Small raised spots of red-brown powder on both sides of the leaf."),
        N_("Ask for a resistant variety, and plant early. Check often in cool, damp weather."),
    ),
    ("corn", "gray leaf spot"): Starter(
        N_("Grey leaf spot"),
        N_("Narrow grey or tan rectangles that run between the veins, on lower leaves first."),
        _ROTATE,
    ),
    ("corn", "northern leaf blight"): Starter(
        N_("Northern leaf blight"),
        N_("Long grey-green or tan patches, pointed at both ends, on lower leaves first."),
        _ROTATE,
    ),
    ("cotton", "diseased cotton leaf"): Starter(N_("Diseased cotton leaf"), *_COTTON),
    ("cotton", "diseased cotton plant"): Starter(N_("Diseased cotton plant"), *_COTTON),
    ("tomato", "bacterial spot"): Starter(
        N_("Bacterial spot"),
        N_("Many small, dark, wet-looking spots on leaves. Rough scabs on fruit."),
        _CLEAN_SEED,
    ),
    ("tomato", "early blight"): Starter(
        N_("Early blight"),
        N_("Brown spots with rings inside and yellow around them, on older leaves first."),
        _KEEP_DRY,
    ),
    ("tomato", "late blight"): Starter(
        N_("Late blight"),
        N_("Large, dark, wet-looking patches. White mould under the leaf in damp weather."),
        N_(
            "It can ruin a field in days: ask an expert today. Pull out and bury sick plants. "
            "Keep leaves dry, and do not plant near potatoes."
        ),
    ),
    ("tomato", "leaf mold"): Starter(
        N_("Leaf mould"),
        N_("Pale yellow patches on top of the leaf, with soft olive-brown mould below."),
        _KEEP_DRY,
    ),
    ("tomato", "mosaic virus"): Starter(
        N_("Mosaic virus"),
        N_("Light and dark green patches. Leaves are narrow or wrinkled, and plants stay small."),
        N_("Pull out sick plants. Wash your hands and tools between plants. Use clean seed."),
    ),
    ("tomato", "septoria leaf spot"): Starter(
        N_("Septoria leaf spot"),
        N_("Many small round spots with a grey centre and a dark edge, on lower leaves first."),
        _KEEP_DRY,
    ),
    ("tomato", "spider mites"): Starter(
        N_("Spider mites"),
        N_("Tiny pale dots all over the leaf. Fine webs and moving specks underneath."),
        N_("Water well in hot, dry weather. Remove weeds and the worst leaves."),
    ),
    ("tomato", "target spot"): Starter(
        N_("Target spot"),
        N_("Brown spots with a pale centre and faint rings. Sunken pits on fruit."),
        _KEEP_DRY,
    ),
    ("tomato", "yellow leaf curl virus"): Starter(
        N_("Yellow leaf curl virus"),
        N_("Small leaves that curl upward, with yellow edges. Plants stay short and drop flowers."),
        N_(
            "Whiteflies carry it: raise seedlings under a net. Pull out sick plants early. "
            "Ask for a resistant variety."
        ),
    ),
}
