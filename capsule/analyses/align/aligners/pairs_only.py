"""What the known pairs give by themselves."""

from capsule.analyses.align.aligners import Aligner
from capsule.analyses.align.aligners.supervised import procrustes

# As a blind aligner it has its pairs centred by the unpaired rows, like the fit that it is compared with.
# Their own mean would be a noisy one, and would cost them a dimension.
ALIGNERS = {"pairs-only": Aligner("blind", procrustes, "Procrustes on the known pairs alone.", replayed=True)}
