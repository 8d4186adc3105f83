"""The paper's first two figures. The third is the usual cumulative error curve."""

import numpy as np
from matplotlib.figure import Figure

from blockalign.geometry.similarity import Floats
from blockalign.paper.levels import THETAS
from blockalign.training.blockwise import Moments, clusters_of, related
from blockalign.training.charts import panels


def products_and_covariance(moments: Moments) -> Figure:
    figure = Figure((9.6, 4.6), layout="constrained")
    products = moments.uncentred().covariance
    matrices = {"Cross-products (Eq. 3)": products, "Covariance": moments.covariance}
    limit = np.quantile(abs(products), 0.99)
    for axes, (title, matrix) in zip(figure.subplots(1, 2), matrices.items(), strict=True):
        shown = axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(shown, ax=figure.axes, shrink=0.8)
    return figure


def z_matrices(gamma: Floats) -> Figure:
    figure, all_axes = panels(len(THETAS))
    for axes, theta in zip(all_axes, THETAS, strict=True):
        z = related(gamma, theta)
        axes.imshow(z, cmap="gray", vmin=0, vmax=1)
        axes.set(title=f"θ = {theta}: c = {clusters_of(z).max() + 1}", xticks=[], yticks=[])
    return figure
